#!/bin/sh
# Usage: prepare.sh [NAME_OR_ADDRESS ...]
# Makes a cluster's certificates and credentials, beside this script. The arguments are further
# names by which clients reach the NATS nodes. Run again, it renews the nodes' certificate only.
set -eu
cd "$(dirname "$0")"

for program in openssl twolane; do
    command -v $program >/dev/null || { echo "This needs $program on the PATH." >&2; exit 1; }
done

names=DNS:nats1,DNS:nats2,DNS:nats3,DNS:localhost,IP:127.0.0.1
for name; do
    case $name in
    "" | -* | *[!A-Za-z0-9.:*-]*) echo "'$name' is not a host's name or address." >&2; exit 2 ;;
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
    esac
done

# Only its owner may enter `secrets`. What is mounted from it must suit the containers' user.
umask 077
mkdir -p secrets/nats
scratch=$(mktemp -d secrets/draft.XXXXXX)
trap 'rm -rf "$scratch"' EXIT

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null \
        -addext subjectKeyIdentifier=hash "$@" 2>"$scratch/said" || { cat "$scratch/said" >&2; exit 1; }
}

[ -e secrets/ca.pem ] || certify -days 3650 -subj "/CN=twolane authority" \
    -keyout secrets/ca-key.pem -out secrets/ca.pem \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign

certify -days 365 -subj "/CN=twolane NATS" -CA secrets/ca.pem -CAkey secrets/ca-key.pem \
    -keyout "$scratch/server-key.pem" -out "$scratch/server.pem" \
    -addext basicConstraints=critical,CA:FALSE -addext authorityKeyIdentifier=keyid \
    -addext extendedKeyUsage=serverAuth,clientAuth -addext "subjectAltName=$names"
mv "$scratch"/server*.pem secrets/nats

if [ ! -e secrets/nats/accounts.conf ]; then
    TWOLANE_HOME=$scratch/home twolane keys accounts >"$scratch/accounts.conf"
    {
        sed -n -e 's|^#.*//_service:\([^@]*\)@.*|SERVICE_PASSWORD=\1|p' \
            -e 's|^#.*TWOLANE_ADMIN_KEY=|ADMIN_KEY=|p' "$scratch/accounts.conf"
        # Docker Desktop shows its socket to containers as root's.
        echo "DOCKER_GROUP=$(stat -Lc %g "${DOCKER_SOCKET:-/var/run/docker.sock}" 2>/dev/null || echo 0)"
    } >>.env
    mv "$scratch/accounts.conf" secrets/nats
fi
chmod -R a+rX secrets/ca.pem secrets/nats
echo "The certificates are in $PWD/secrets, and the passwords in $PWD/.env."
