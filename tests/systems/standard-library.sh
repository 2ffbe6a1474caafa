#!/bin/sh
# Fills a folder with the installed Rust's standard library for other systems, so that it can serve as `--sysroot`:
#
#     tests/systems/standard-library.sh FOLDER TARGET...
#
# The libraries come from rustup. Where rustup cannot fetch them, they are compiled from conda-forge's copy of their
# source. Either way the user's own toolchain is left alone.
set -eu
folder="$1"
shift
version="$(rustc --version | cut -d ' ' -f 2)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$folder/lib/rustlib"

if RUSTUP_HOME="$scratch" rustup toolchain install "$version" --no-self-update --profile minimal \
    --target "$(echo "$@" | tr ' ' ,)"; then
    for target in "$@"; do
        mv "$scratch"/toolchains/*/lib/rustlib/"$target" "$folder/lib/rustlib/"
    done
    exit
fi

micromamba create -y -q -p "$scratch/source" -c conda-forge --no-deps "rust-src=$version"
library="$scratch/library"
cp -R "$scratch/source/lib/rustlib/src/rust/library" "$library"
# The shared library is not wanted, and it would need each system's linker.
sed -i 's/^crate-type = .*/crate-type = ["rlib"]/' "$library/std/Cargo.toml"
export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Z force-unstable-if-unmarked" CARGO_PROFILE_RELEASE_OPT_LEVEL=1

for target in "$@"; do
    cargo build --quiet --release --manifest-path "$library/sysroot/Cargo.toml" --target-dir "$scratch/target" \
        --target "$target" --features "backtrace panic-unwind"
    destination="$folder/lib/rustlib/$target/lib"
    mkdir -p "$destination"
    cp "$scratch/target/$target/release/deps"/*.rlib "$destination"
    case $target in
    *-windows-gnu)
        # Every program that MinGW links begins and ends with these two.
        for object in rsbegin rsend; do
            rustc --target "$target" --emit obj -o "$destination/$object.o" "$library/rtstartup/$object.rs"
        done
        ;;
    esac
done
