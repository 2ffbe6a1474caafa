#!/bin/sh
# Builds the wheel for this Linux machine's processor into target/wheels/, and prints its path.
#
# zig links the engine against glibc 2.28, whichever glibc this machine has. maturin then refuses a program that needs
# anything newer.
set -eu
cd "$(dirname "$0")/.."
PATH="$(tests/tools.sh maturin)"

rm -rf target/wheels
maturin build --profile dist --zig --compatibility manylinux_2_28 --out target/wheels >&2
realpath target/wheels/*.whl
