#!/bin/sh
# rebar3's compile hook: builds the NIF library and installs it in priv/.
set -eu
cd "$(dirname "$0")/.."

fail() {
    echo "seb_reasoning: $*" >&2
    exit 1
}

command -v cargo >/dev/null ||
    fail "cargo is not on PATH. Compiling needs Rust (https://rustup.rs); running a built release does not."

# Cargo's own report names the file, wherever CARGO_TARGET_DIR or a config file sends it.
report=$(cargo build --release --locked -p seb_reasoning_nif --message-format=json-render-diagnostics)
built=$(printf '%s\n' "$report" | sed -nE 's/.*"([^"]*libseb_reasoning_nif\.(so|dylib))".*/\1/p')
[ -f "$built" ] || fail "cargo built no .so or .dylib; only Linux and macOS are supported."

# The VM looks for .so on macOS too.
installed=priv/seb_reasoning_nif.so
cmp -s "$built" "$installed" && exit 0

# Writing over a library that a VM has mapped crashes that VM; a rename does not.
mkdir -p priv
trap 'rm -f "$installed.$$"' EXIT
cp "$built" "$installed.$$"
mv -f "$installed.$$" "$installed"
