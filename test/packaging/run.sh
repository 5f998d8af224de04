#!/usr/bin/env bash
# Uses the library as its users do: outside the checkout, from a git URL, packaged crates or a source archive.
# So it tests the commit at HEAD, not the working tree.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)

fail() {
    echo "packaging: $*" >&2
    exit 1
}

command -v micromamba >/dev/null ||
    fail "micromamba is not on PATH. It installs the newest OTP from conda-forge; please install it."

# One target directory for all the projects, so that the crates we depend on compile once. It is not
# the checkout's: cargo goes by file times, and would take HEAD's build for that of an edited tree.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/packaging
[[ $CARGO_TARGET_DIR = /* ]] || CARGO_TARGET_DIR=$PWD/$CARGO_TARGET_DIR
# This is about packaging, and an optimised build for each project would take most of an hour.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_DEV_DEBUG=false

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
ref=$(git -C "$root" rev-parse HEAD)
passed=0

pass() {
    echo "ok: $1"
    passed=$((passed + 1))
}

# enter PROJECT BUILD_FILE
enter() {
    cp -R "$here/$1" "$scratch/"
    cd "$scratch/$1"
    sed -e "s|@URL@|file://$root|" -e "s|@REF@|$ref|" "$here/$1/$2" >"$2"
}

# records DESCRIPTION COMMAND...: the command must succeed and print the id of its trace.
records() {
    "${@:2}" | tee "$scratch/output"
    grep -Eq '^recorded [0-9a-f]{64} on OTP' "$scratch/output" || fail "$1: no trace was recorded"
    pass "$1"
}

# installs DESCRIPTION CARGO_OPTION...: the installed command must record a chat and verify its bundle.
installs() {
    local prefix id key
    prefix=$(mktemp -d "$scratch/installed.XXXXXX")
    cd "$prefix"
    cargo install --debug --locked --config 'profile.dev.package."*".opt-level=0' --root "$prefix" "${@:2}"
    echo '[{"role": "user", "content": "Where is my bag?"}]' >chat.json
    id=$(bin/seb-reasoning --data-dir data record chat.json)
    key=$(bin/seb-reasoning --data-dir data key)
    bin/seb-reasoning --data-dir data export "$id" >bundle.json
    bin/seb-reasoning verify --key "$key" bundle.json | tee output
    grep -qw verified output || fail "$1: the bundle was not verified"
    pass "$1"
}

installs "the command, from a git URL" --git "file://$root" --rev "$ref" seb_reasoning_cli

git clone --quiet --no-checkout "$root" "$scratch/clone"
cd "$scratch/clone"
git checkout --quiet --detach "$ref"
cargo package --locked --workspace --no-verify --target-dir "$scratch/packed"
for crate in seb_reasoning seb_reasoning_net seb_reasoning_cli; do
    mkdir -p "$scratch/crates/$crate"
    # With today's file times, or cargo could take an earlier build for this one.
    tar -xzmf "$scratch/packed/package/$crate"-*.crate --strip-components 1 -C "$scratch/crates/$crate"
done
cd "$scratch"
rm -rf clone

cat >crates/config.toml <<END
[patch.crates-io]
seb_reasoning.path = "$scratch/crates/seb_reasoning"
seb_reasoning_net.path = "$scratch/crates/seb_reasoning_net"
END
installs "the command, from packaged crates" --path "$scratch/crates/seb_reasoning_cli" --config "$scratch/crates/config.toml"

make -C "$root" dist DIST_DIR="$scratch/dist"
mkdir "$scratch/archive" "$scratch/archive_user"
cd "$scratch/archive"
tar -xzmf "$scratch"/dist/seb_reasoning-*.tar.gz --strip-components 1
rebar3 compile
cd "$scratch/archive_user"
ERL_LIBS=$scratch/archive/_build/default/lib erlc -Werror "$here/rebar3_app/src/consumer.erl"
records "a source archive" env ERL_LIBS="$scratch/archive/_build/default/lib" erl -noshell -s consumer main

enter rebar3_app rebar.config
rebar3 compile
library=$PWD/_build/default/lib/seb_reasoning
records "a rebar3 project" erl -noshell -pa _build/default/lib/*/ebin -s consumer main

# Only what the release's start script calls: no cargo, and no Erlang but the release's own.
mkdir "$scratch/bin" "$scratch/release"
for tool in basename dirname readlink sed; do ln -s "$(command -v $tool)" "$scratch/bin/"; done

if PATH=$scratch/bin "$library/scripts/build_nif.sh" 2>"$scratch/output"; then
    fail "the compile hook succeeded without cargo"
fi
grep -q 'cargo is not on PATH' "$scratch/output" || fail "without cargo, the hook said: $(cat "$scratch/output")"
pass "the compile hook names a missing cargo"

rebar3 tar
tar -xzf _build/default/rel/consumer/consumer-1.0.0.tar.gz -C "$scratch/release"

# Debian's rebar3 does not run on the newest OTP, hence erlc.
newest=$scratch/newest/seb_reasoning
mkdir -p "$newest/ebin"
cp -RL "$library"/{include,priv} "$newest"
cp "$library/ebin/seb_reasoning.app" "$newest/ebin"
micromamba create --quiet --yes --prefix "$scratch/otp" --override-channels --channel conda-forge erlang
ERL_LIBS=$scratch/newest "$scratch/otp/bin/erlc" -Werror -I "$newest/include" -o "$newest/ebin" \
    "$library"/src/*.erl src/consumer.erl
cd "$scratch/newest"
records "the newest OTP in conda-forge" "$scratch/otp/bin/erl" -noshell -pa "$newest/ebin" -s consumer main

# The release must not lean on the tree it was built from.
rm -rf "$scratch/rebar3_app"
cd "$scratch/release"
records "a relx tarball, without cargo" env -i HOME="$scratch" PATH="$scratch/bin" bin/consumer -noinput -s consumer main

enter mix_app mix.exs
MIX_REBAR3=$(command -v rebar3)
export MIX_REBAR3
mix deps.get
records "a Mix project" mix run record.exs

echo "$passed passed, 0 failed"
