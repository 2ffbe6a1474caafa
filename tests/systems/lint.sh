#!/bin/sh
# Runs clippy on the engine as it would be built for Windows and for macOS.
set -eu
cd "$(dirname "$0")/../.."
sysroot="$(dirname "$(tests/tools.sh rust-systems | cut -d : -f 1)")"

# Clippy links nothing, so the C libraries need not be compiled. That would take each system's C compiler and headers.
export TARGET_CC=true TARGET_AR=true AWS_LC_SYS_PREBUILT_NASM=1
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="--sysroot=$sysroot"
export CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS="--sysroot=$sysroot"
cargo clippy --locked --target x86_64-pc-windows-gnu --target aarch64-apple-darwin \
    --package scrape-engine --package scrape-core --package scrape-dom --package scrape-learn \
    --package scrape-mcp --package scrape-sandbox -- --deny warnings
