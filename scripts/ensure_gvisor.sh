#!/bin/sh
# Leaves gVisor's `runsc` on the PATH, for the slow tests. It changes no engine's configuration.
set -eu
cd "$(dirname "$0")/.."
. scripts/system_packages.sh

command -v runsc >/dev/null && exit 0
if ! can_install; then
    echo "The slow tests need gVisor's runsc on the PATH. See docs/pausing.md." >&2
    exit 1
fi
if ! grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    install_packages runsc
    exit
fi

# Debian 12's own build restores too little. Its backports are consulted this once, not added.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial"
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keyring] $mirror bookworm-backports main" >"$scratch/sources.list"
backports() {
    env -C "$scratch" apt-get -qq -o Dir::Etc::SourceList="$scratch/sources.list" \
        -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$scratch/lists" \
        -o Dir::Cache="$scratch" -o APT::Sandbox::User="$(id -un)" "$@"
}
backports update
backports download runsc
install_packages "$scratch"/runsc_*.deb
