"""Where the file tools may go. This steers the agent; the container is what confines it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .reply import Failure

WORKSPACE = "/workspace"
OWN = "/mnt/.twolane-tools"  # not in /tmp, which agents empty
LONG_OUTPUTS = f"{OWN}/output"
_HOME = "/home/user"  # the workspace again


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def resolve(path: str, stores: list[str]) -> str:
    real = os.path.realpath(os.path.join(WORKSPACE, path))
    if not is_within(real, [WORKSPACE, _HOME, LONG_OUTPUTS, *stores]):
        allowed = ", ".join([WORKSPACE, *stores])
        raise Failure(f"{path} is outside the folders that this tool can reach: {allowed}")
    return real
