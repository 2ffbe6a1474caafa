#!/bin/sh
# Installs the committed engine from its package and from its git URL. Each then runs the main job, and makes and builds a
# plugin, in an empty folder. It takes two release builds, so it is run before a release and not in CI.
set -eu
cd "$(dirname "$0")/.."
repository="$PWD"
with_wasm="$(tests/tools.sh rust-wasm)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

cargo package --locked --no-verify --package scrape-engine --target-dir "$scratch"
cd "$scratch"
tar -xzf package/scrape-engine-*.crate

use() (
    root="$scratch/$1"
    shift
    cargo install --locked --root "$root" --target-dir "$repository/target" "$@"
    mkdir "$root/empty"
    cd "$root/empty"
    PATH="$root/bin:$with_wasm"
    cp "$repository/configs/prices.toml" .
    engine run prices.toml --quiet
    [ "$(wc -l <prices.jsonl)" -eq 240 ]
    engine plugin new titles --lang rust
    engine plugin build titles
    engine plugin test titles
)
use from-package --path scrape-engine-*
use from-git --git "file://$repository" scrape-engine
echo "Both installs work."
