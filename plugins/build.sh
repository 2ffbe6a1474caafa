#!/bin/sh
# Rebuilds the built-in plugins and the tests' plugin. They are committed, so that users need only Rust.
set -eu
cd "$(dirname "$0")/.."

target=wasm32-unknown-unknown
has_target() { [ -d "$(rustc --print target-libdir --target $target)" ]; }

if ! has_target && ! rustup target add $target 2>/dev/null; then
    toolchain="${XDG_CACHE_HOME:-$HOME/.cache}/engine-wasm-rust"
    if [ ! -x "$toolchain/bin/cargo" ]; then
        command -v micromamba >/dev/null || {
            echo "Rust's WebAssembly target is missing. Install it with: rustup target add $target" >&2
            exit 1
        }
        micromamba create -y -q -p "$toolchain" -c conda-forge rust=1.96.0 rust-std-$target=1.96.0
    fi
    PATH="$toolchain/bin:$PATH"
fi

# Panic messages hold source paths, which should not say where this was built.
RUSTFLAGS="--remap-path-prefix=$PWD=. $(
    for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do printf ' --remap-path-prefix=%s=crates' "$registry"; done
)"
export RUSTFLAGS

build() {
    cargo build --locked --profile plugin --target $target --target-dir target/plugins --package "$1-plugin"
    install -m 644 "target/plugins/$target/plugin/$1_plugin.wasm" "$2/$1.wasm"
}
for manifest in plugins/*/Cargo.toml; do
    build "$(basename "$(dirname "$manifest")")" engine/assets
done
build probe tests/probe

# tests/builtins.rs compares this with the sources, and fails when the built files are out of date.
find wit plugin-sdk plugins tests/probe -type f \( -name '*.rs' -o -name '*.wit' -o -name Cargo.toml \) | LC_ALL=C sort |
    xargs cat | shasum -a 256 | cut -d ' ' -f 1 >engine/assets/sources.sha256
