#!/bin/sh
# Builds the example release and runs the demo in it, on a data directory of its own,
# which is then kept as _build/demo for the viewer.
set -eu
cd "$(dirname "$0")/../examples/seb_host"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

echo "Building examples/seb_host (the first build compiles Rust and takes a few minutes)..."
if ! rebar3 release >"$scratch/build.log" 2>&1; then
    cat "$scratch/build.log" >&2
    exit 1
fi

# Not an argument: under dash, relx's start script splits those at every x, 1 and f.
ERL_FLAGS="-seb_reasoning data_dir '\"$scratch/data\"'" \
    "${REBAR_BASE_DIR:-_build}/default/rel/seb_host/bin/seb_host" -noinput +Bd -s seb_host_demo main

cd ../..
mkdir -p _build
rm -rf _build/demo
mv "$scratch/data" _build/demo
printf '\n%s\n\n  %s\n' "To see these traces in your browser, run this and open the link that it prints:" \
    "cargo run --release --bin seb-reasoning -- serve --data-dir _build/demo"
