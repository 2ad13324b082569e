#!/bin/sh
# Leaves a Docker engine that answers. On Debian and Ubuntu it installs and starts one if need be.
set -eu
cd "$(dirname "$0")/.."
. scripts/system_packages.sh
PATH=$PATH:/usr/sbin:/sbin
LOG=/var/log/twolane-dockerd.log

# A `docker` client can be there without an engine, so this asks the engine, as twolane will.
problem() {
    .venv/bin/python scripts/docker_problem.py
}

uses_system_engine() {
    [ -z "${DOCKER_HOST:-}" ] && [ "$(docker context show 2>/dev/null || echo default)" = default ]
}

is_down() {
    problem | grep -q "not running"
}

start_engine() {
    if [ -d /run/systemd/system ]; then
        echo "Starting Docker, as root: systemctl start docker"
        as_root systemctl start docker
        return
    fi
    echo "Starting dockerd in the background, as root. It logs to $LOG."
    echo "To stop it: kill \$(cat /var/run/docker.pid)"
    # Jobs have no network, so the engine can leave the machine's own alone.
    as_root setsid --fork sh -c "exec dockerd --bridge=none --iptables=false --ip6tables=false \
        --ip-forward=false --ip-masq=false </dev/null >$LOG 2>&1"
    for _ in $(seq 60); do
        is_down || return 0
        sleep 1
    done
    as_root tail "$LOG" >&2
}

[ -n "$(problem)" ] || exit 0
if is_down && uses_system_engine && can_install; then
    if ! command -v dockerd >/dev/null; then
        echo "No Docker engine is installed, and the heavy lane needs one."
        # Where the kernel enforces AppArmor, no container starts without its tools.
        if grep -qs Y /sys/module/apparmor/parameters/enabled; then
            install_packages docker.io apparmor
        else
            install_packages docker.io
        fi
    fi
    start_engine
fi
# The edge lane works without Docker, so `twolane setup` decides what a remaining problem means.
problem >&2
