#!/bin/sh
# Installs what is missing for one job, through apt or Homebrew; elsewhere it says what to install.
# usage: scripts/setup.sh demo | test | shared | mermaid | viewer | kernel | packaging | bench
set -eu
cd "$(dirname "$0")/.."
PATH=$PWD/.tools/bin:$PATH

EFMT_VERSION=0.21.1

fail() {
    echo "setup: $*" >&2
    exit 1
}

# A need is a command, erl:APPLICATION or py:MODULE.
present() {
    case $1 in
    erl:*) erl -noshell -eval "halt(case code:lib_dir('${1#erl:}') of {error, _} -> 1; _ -> 0 end)." ;;
    py:*) python3 -c "import ${1#py:}" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

missing='' apt='' brew=''

# need NEED APT_PACKAGE [HOMEBREW_FORMULA]
need() {
    present "$1" || missing="$missing $1" apt="$apt $2" brew="$brew${3:+ $3}"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# shellcheck disable=SC2086 # The lists are meant to split into words.
install_missing() {
    [ -n "$missing" ] || return 0
    if present apt-get; then
        echo "setup: installing$apt"
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $apt >/dev/null
    elif present brew && [ -n "$brew" ]; then
        brew install $brew
    fi
    left=
    for one in $missing; do present "$one" || left="$left $one"; done
    [ -z "$left" ] || fail "please install$left (erl:NAME is an Erlang application on ERL_LIBS, py:NAME a Python module)"
}

need_test_libraries() {
    need erl:eunit erlang-eunit erlang
    need erl:common_test erlang-common-test erlang
    need erl:proper erlang-proper
    need erl:jiffy erlang-jiffy
}

present cargo || fail "please install Rust first: https://rustup.rs"
need cc build-essential
need erl erlang-base erlang
need rebar3 rebar3 rebar3

case ${1:-} in
demo) need clingo gringo clingo ;;
test)
    need_test_libraries
    need git git git
    need erl:dialyzer erlang-dialyzer erlang
    need erl:inets erlang-inets erlang
    need erl:ssl erlang-ssl erlang
    need shellcheck shellcheck shellcheck
    need py:ensurepip python3-venv python
    need mix elixir elixir
    need clingo gringo clingo
    ;;
shared)
    need_test_libraries
    need py:ensurepip python3-venv python
    need clingo gringo clingo
    ;;
mermaid)
    need node nodejs node
    need npm npm node
    ;;
kernel)
    need_test_libraries
    need gnatmake gnat
    ;;
viewer)
    need node nodejs node
    need npm npm node
    need chromium chromium
    ;;
packaging)
    need git git git
    need mix elixir elixir
    ;;
bench)
    need erl:jiffy erlang-jiffy
    need erl:mnesia erlang-mnesia erlang
    ;;
*) fail "usage: $0 demo | test | shared | mermaid | viewer | kernel | packaging | bench" ;;
esac
install_missing

if [ "$1" = test ]; then
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    present efmt || cargo install --quiet --locked --root .tools --version $EFMT_VERSION efmt
fi
