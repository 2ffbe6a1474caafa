#!/bin/sh
# A throwaway PostgreSQL on loopback, for the tests and the benchmarks: postgres.sh start|stop FOLDER PORT
# With a further port, a new one is the standby of the server there.
# Its user is `engine` and the password `s3cret-word`. It speaks TLS as `localhost`, vouched for by FOLDER/ca.pem.
set -eu
cd "$2"

# The server refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"; else "$@"; fi
}

certify() {
    as_owner openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@" 2>/dev/null
}

if [ "$1" = stop ]; then
    as_owner pg_ctl --silent --pgdata data --mode immediate stop
    exit
fi
if [ ! -d data ]; then
    [ "$(id -u)" != 0 ] || chown nobody .
fi
if [ ! -d data ] && [ -n "${4-}" ]; then
    as_owner pg_basebackup --pgdata data --no-sync --checkpoint fast --write-recovery-conf \
        --dbname "postgres://engine:s3cret-word@localhost:$4/?sslmode=disable"
elif [ ! -d data ]; then
    as_owner sh -c 'echo s3cret-word >password'
    as_owner initdb --pgdata data --no-sync --no-locale --encoding UTF8 --username engine --pwfile password \
        --auth scram-sha-256 >/dev/null
    certify -keyout ca.key -out ca.pem -subj /CN=authority
    certify -keyout data/server.key -out data/server.crt -subj /CN=localhost -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
fi
as_owner pg_ctl --silent --pgdata data --log log start \
    --options "-p $3 -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c ssl=on"
