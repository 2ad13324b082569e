"""Whether an agent may be let into this sandbox."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys

from .reply import Failure, Reply

_OLDEST_PYTHON = (3, 9)


def check(key_sha: str, key_bytes: int) -> Reply:
    """Names the variables that hold the key, which is known here only by its hash."""
    if sys.version_info < _OLDEST_PYTHON or not shutil.which("bash"):
        raise Failure("it has no bash, or its Python is too old")
    holders = [
        os.fsdecode(name)
        for name, value in os.environb.items()
        if any(
            hashlib.sha256(value[start : start + key_bytes]).hexdigest() == key_sha
            for start in range(len(value) - key_bytes + 1)
        )
    ]
    return Reply(", ".join(holders))
