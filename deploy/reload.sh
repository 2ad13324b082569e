#!/bin/sh
# Gives the running NATS nodes the principals' current keys, and a renewed certificate.
set -eu
cd "$(dirname "$0")"

compose=${COMPOSE:-docker compose}
draft=secrets/accounts.draft
$compose exec -T gateway twolane keys accounts >$draft
chmod a+r $draft
mv $draft secrets/nats/accounts.conf

# A new account's imports work only after a second reload.
for _ in 1 2; do
    for node in nats1 nats2 nats3; do
        $compose exec -T $node sh -c 'kill -HUP 1'
    done
    sleep 1
done
