#!/bin/sh
# Builds the built-in plugins and the tests' plugin. They are committed, so that users need only Rust.
#
#     plugins/build.sh            builds them, and records the hashes of the results and of their sources
#     plugins/build.sh --check    builds nothing, and fails if any of those hashes has changed
#     plugins/build.sh --verify   builds them with the pinned compilers, and fails unless the committed bytes come out
set -eu
cd "$(dirname "$0")/.."

ASSETS=engine/crates/sandbox/assets
RECORD=plugins/built.sha256
TARGET=wasm32-unknown-unknown

# Prints one hash for every file that the plugins are built from.
hash_sources() {
    # The SDK's native half and the helper's entry point are not compiled into any of them.
    find wit engine/crates/values plugin-sdk/rust plugin-sdk/rust-macros plugin-sdk/js plugins tests/probe -type f \
        \( -name '*.rs' -o -name '*.js' -o -name '*.c' -o -name '*.wit' -o -name '*.bin' -o -name 'Cargo.*' \) \
        ! -path '*/target/*' ! -path '*/examples/*' ! -path '*/native/*' ! -name testing.rs ! -name entry.js |
        LC_ALL=C sort | xargs shasum -a 256 | shasum -a 256 | cut -d ' ' -f 1
}

print_record() {
    echo "$(hash_sources)  sources"
    shasum -a 256 Cargo.lock $ASSETS/*.wasm tests/probe/probe.wasm
}

# Prints where the plugin with this file name is committed.
committed_path() {
    if [ "$1" = probe.wasm ]; then echo tests/probe/probe.wasm; else echo "$ASSETS/$1"; fi
}

# Builds every plugin into the folder $1.
build_into() {
    PATH="$(tests/tools.sh rust-wasm componentize-qjs)"

    # Panic messages hold source paths, which must not depend on where this is built.
    RUSTFLAGS="--remap-path-prefix=$PWD=."
    for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
        RUSTFLAGS="$RUSTFLAGS --remap-path-prefix=$registry=crates"
    done
    # Vector instructions speed up searching and copying text.
    export RUSTFLAGS="$RUSTFLAGS -C target-feature=+simd128"
    cargo build --locked --profile plugin --target $TARGET --target-dir target/plugins --workspace --lib \
        --exclude scrape-engine --exclude scrape-core --exclude scrape-dom --exclude scrape-sandbox \
        --exclude scrape-learn --exclude scrape-mcp --exclude scrape-values --exclude example-plugin --exclude tidy-example \
        --exclude every-hook --exclude training
    cargo build --locked --profile plugin --target $TARGET --target-dir target/plugins \
        --manifest-path plugins/compiler/Cargo.toml
    for built in "target/plugins/$TARGET/plugin"/*_plugin.wasm; do
        cp "$built" "$1/$(basename "$built" _plugin.wasm).wasm"
    done

    cc -shared -fPIC -o target/plugins/reproducible.so plugins/script/reproducible.c
    LD_PRELOAD="$PWD/target/plugins/reproducible.so" \
        componentize-qjs --sync -w wit -n full-plugin -j plugins/script/script.js --module-root . -o "$1/script.wasm"
}

if [ "${1-}" = --check ]; then
    print_record | diff $RECORD -
    exit
fi

built_plugins="$(mktemp -d)"
trap 'rm -rf "$built_plugins"' EXIT
build_into "$built_plugins"

if [ "${1-}" = --verify ]; then
    for committed in "$ASSETS"/*.wasm tests/probe/probe.wasm; do
        cmp "$committed" "$built_plugins/$(basename "$committed")"
    done
    echo "The committed plugins are what their sources build."
    exit
fi

for built in "$built_plugins"/*.wasm; do
    install -m 644 "$built" "$(committed_path "$(basename "$built")")"
done
print_record >$RECORD
