#!/bin/sh
# The console's tests need a browser: one of these on the PATH, or the one that CHROMIUM names.
set -eu
cd "$(dirname "$0")/.."
. scripts/system_packages.sh

for browser in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
    command -v "$browser" >/dev/null && exit 0
done
if ! can_install; then
    echo "The console's tests need Chromium or Chrome. Install one, or set CHROMIUM to its path." >&2
    exit 1
fi
install_packages chromium
