#!/bin/sh
# Stores two finished runs and a stopped one in each kind of state, for tests/compatibility.rs: freeze.sh ENGINE NAME
set -eu
engine="$(realpath "$1")"
frozen="$(realpath "$(dirname "$0")")"
PATH="$("$frozen/../tools.sh" postgres openssl)"
url=postgres://engine:s3cret-word@localhost:54329/postgres
cd "$(mktemp -d)"
chmod 755 .
mkdir "$frozen/$2" server folder postgres
"$frozen/../postgres.sh" start "$PWD/server" 54329
trap '"$frozen/../postgres.sh" stop "$PWD/server" 54329' EXIT

store() (
    cd "$1"
    export STATE="$2" DATABASE="$3"
    cp "$frozen/job.toml" .
    "$engine" run job.toml --quiet
    "$engine" run job.toml --quiet
    timeout --foreground 1 "$engine" run job.toml --quiet || true
    for run in 1 2 3; do "$engine" export job.toml --run $run >"$run.expected"; done
    [ "$1" = folder ] || pg_dump --no-owner "$url" | sed '/^\\\(un\)\{0,1\}restrict /d' >dump.sql
    tar --owner=0 --group=0 -czf "$frozen/$4/$1.tar.gz" .
)
store folder state out.db "$2"
store postgres $url $url "$2"
