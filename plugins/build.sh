#!/bin/sh
# Rebuilds the built-in plugins and the tests' plugin. They are committed, so that users need only Rust.
# With --check it builds nothing, and fails if they are older than their sources.
set -eu
cd "$(dirname "$0")/.."

digest() {
    find "$@" -type f \( -name '*.rs' -o -name '*.js' -o -name '*.wit' -o -name Cargo.toml \) \
        ! -path '*/examples/*' ! -path '*/native/*' ! -name testing.rs ! -name entry.js | LC_ALL=C sort |
        xargs cat | shasum -a 256 | cut -d ' ' -f 1
}

built_from=engine/crates/sandbox/assets/sources.sha256
in_rust="$(digest wit plugin-sdk/rust* tests/probe plugins/*/src plugins/*/Cargo.toml) rust"
in_js="$(digest wit plugin-sdk/js plugins/script) script"
is_built() { grep -qxF "$1" $built_from; }

if [ "${1-}" = --check ]; then
    is_built "$in_rust" && is_built "$in_js"
    exit
fi

if ! is_built "$in_rust"; then
    PATH="$(tests/tools.sh rust-wasm)"
    # Panic messages hold source paths, which should not say where this was built.
    RUSTFLAGS="--remap-path-prefix=$PWD=. $(
        for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do printf ' --remap-path-prefix=%s=crates' "$registry"; done
    )"
    export RUSTFLAGS
    target=wasm32-unknown-unknown
    cargo build --locked --profile plugin --target $target --target-dir target/plugins --workspace --lib \
        --exclude scrape-engine --exclude example-plugin
    for built in "target/plugins/$target/plugin"/*_plugin.wasm; do
        name="$(basename "$built" _plugin.wasm)"
        install -m 644 "$built" "$([ "$name" = probe ] && echo tests/probe || echo engine/crates/sandbox/assets)/$name.wasm"
    done
fi

if ! is_built "$in_js"; then
    PATH="$(tests/tools.sh componentize-qjs)"
    componentize-qjs --sync -w wit -n checked-plugin -j plugins/script/script.js --module-root . -o engine/crates/sandbox/assets/script.wasm
fi

printf '%s\n' "$in_rust" "$in_js" >$built_from
