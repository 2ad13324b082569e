#!/bin/sh
# Makes .venv from Python 3.11 or later. PYTHON chooses the interpreter.
set -eu
cd "$(dirname "$0")/.."
. scripts/system_packages.sh

find_python() {
    for candidate in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "twolane needs Python 3.11 or later. Install one, or name it: make PYTHON=..." >&2
    return 1
}

if .venv/bin/python -m pip --version >/dev/null 2>&1; then exit; fi
python=$(find_python)
# Debian and Ubuntu ship the part of Python that gives a virtual environment its pip separately.
if ! "$python" -c 'import ensurepip' 2>/dev/null && can_install; then
    install_packages "$("$python" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')"
fi
echo "Making the virtual environment .venv"
"$python" -m venv --clear .venv
