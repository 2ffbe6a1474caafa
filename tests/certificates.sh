#!/bin/sh
# Makes the certificates for tests/connections.rs in the working folder. Each NAME.crt has its key in NAME.key.
# Before OpenSSL 3.2, one that is issued with no extensions is of X.509 version 1.
set -eu

new_key() {
    name=$1
    shift
    openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$name.key" "$@"
}

# self_sign NAME COMMON_NAME
self_sign() {
    new_key "$1" -x509 -subj "/CN=$2" -out "$1.crt"
}

# issue NAME COMMON_NAME ISSUER [EXTENSIONS [DAYS]]
issue() {
    new_key "$1" -subj "/CN=$2" -out request
    printf '%b\n' "${4-}" >extensions
    openssl x509 -req -in request -CA "$3.crt" -CAkey "$3.key" -days "${5-30}" -out "$1.crt" ${4:+-extfile extensions}
    # A server sends the authorities between its certificate and the root.
    [ "$3" = root ] || cat "$3.crt" >>"$1.crt"
}

# list_revoked FILE ISSUER [NAME]
list_revoked() {
    : >index
    printf '[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\n' >ca.conf
    [ -z "${3-}" ] || openssl ca -config ca.conf -cert "$2.crt" -keyfile "$2.key" -revoke "$3.crt"
    openssl ca -config ca.conf -cert "$2.crt" -keyfile "$2.key" -gencrl -crldays 30 -out "$1"
}

self_sign root authority
self_sign other other
self_sign namesake authority
self_sign own localhost
issue middle middle root basicConstraints=CA:TRUE
issue limited limited root 'basicConstraints=CA:TRUE\nnameConstraints=permitted;DNS:example.com'

issue modern 127.0.0.1 root subjectAltName=DNS:localhost
issue misnamed localhost root subjectAltName=DNS:db.example
issue old localhost root
issue old-expired localhost root '' -1
issue old-chained localhost middle
issue old-limited localhost limited
issue old-from-leaf localhost modern
issue client certified root

list_revoked empty.crl root
list_revoked modern.crl root modern
list_revoked old.crl root old
list_revoked middle.crl root middle
list_revoked by-middle.crl middle
list_revoked by-namesake.crl namesake
mkdir lists
cp modern.crl lists/
openssl rehash lists

openssl pkey -in client.key -outform DER -out client.der
openssl pkey -in client.key -aes128 -passout pass:word -out encrypted.key
chmod 600 ./*.key client.der
: >empty.crt
