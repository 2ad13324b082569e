"""A profile's start script: how it is run, and what it passes on to the program."""

import os

from . import layout

SHELLS = ["bash", "sh"]
# Sourced, so that the trap sees what it exported. The trap leaves its exit code alone.
ARGUMENTS = [
    "-c",
    f"trap 'command -p cat /proc/self/environ > {layout.EXPORTS} || :' EXIT; "
    f". {layout.START_SCRIPT}",
]
_THE_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD")
_MOST_BYTES = 2 << 20


def exported() -> dict[str, str]:
    """Nothing if the script replaced its shell or the trap, or the image has no `cat`."""
    try:
        with open(os.open(layout.EXPORTS, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            environment = file.read(_MOST_BYTES) or b""
    except OSError:
        return {}
    pairs = (os.fsdecode(pair).partition("=") for pair in environment.split(b"\0"))
    return {name: value for name, _, value in pairs if name and name not in _THE_SHELLS_OWN}
