#!/bin/sh
# Made the archives in this folder, for tests/compatibility.rs and tests/languages.rs: freeze.sh ENGINE
set -eu
engine="$(realpath "$1")"
frozen="$(realpath "$(dirname "$0")")"
tests="$frozen/../.."
PATH="$("$tests/tools.sh" postgres openssl rust-wasm componentize-qjs clang-wasi)"
url=postgres://engine:s3cret-word@localhost:54329/postgres
cd "$(mktemp -d)"
chmod 755 .
mkdir server folder postgres projects plugins
"$tests/postgres.sh" start "$PWD/server" 54329
trap '"$tests/postgres.sh" stop "$PWD/server" 54329' EXIT

pack() {
    tar --owner=0 --group=0 -czf "$frozen/$1.tar.gz" -C "$1" .
}

# Stores two finished runs and a stopped one.
store() (
    cd "$1"
    export STATE="$2" DATABASE="$3"
    cp "$frozen/job.toml" .
    printf 'number,note\n7,from a row\n' >rows.csv
    "$engine" run job.toml --quiet
    "$engine" run job.toml --quiet
    timeout --foreground 1 "$engine" run job.toml --quiet || true
    for run in 1 2 3; do "$engine" export job.toml --run $run >"$run.expected"; done
    [ "$1" = folder ] || pg_dump --no-owner "$url" | sed '/^\\\(un\)\{0,1\}restrict /d' >dump.sql
)
store folder state out.db
store postgres $url $url

for language in c go js python rust ts; do
    "$engine" plugin new "projects/$language" --lang $language
done

# Builds the plugin that has every hook. $2 is its source, and $3 the main file of a project in the language $1.
build() {
    "$engine" plugin new "$1-hooks" --lang "$1"
    cp "$tests/every-hook/$2" "$1-hooks/$3"
    "$engine" plugin build "$1-hooks"
    cp "$1-hooks/plugin.wasm" "plugins/$1.wasm"
}
build c plugin.c plugin.c
build js plugin.js plugin.js
export RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}/registry/src=registry"
build rust rust/src/lib.rs src/lib.rs
build ts plugin.js plugin.ts
cp "$tests/every-hook/plugin.js" plugins/script.js

for folder in folder postgres projects plugins; do
    pack $folder
done
