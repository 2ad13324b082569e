#!/bin/sh
# What the tests need beyond Docker: a browser, Node with npm, OpenSSL, and `ip` for the faults.
set -eu
cd "$(dirname "$0")/.."
. scripts/system_packages.sh
PATH=$PATH:/usr/sbin:/sbin

has_any() {
    for program; do command -v "$program" >/dev/null && return; done
    return 1
}

set --
has_any "${CHROMIUM:-chromium}" chromium-browser google-chrome || set -- chromium
has_any npm || set -- "$@" npm
has_any openssl || set -- "$@" openssl
[ "$(uname)" != Linux ] || has_any ip || set -- "$@" iproute2
[ $# = 0 ] && exit
if ! can_install; then
    echo "The tests need these, so install them: $*. CHROMIUM can name a browser." >&2
    exit 1
fi
install_packages "$@"
