"""Describing a path to a caller."""

import os
import stat
from contextlib import suppress
from typing import Any

from .. import layout

_METADATA = "user.e2b."  # where E2B's users look for it
_NAMES = {0: "root", layout.UID: "user"}
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory"}


def info_of(path: str) -> dict[str, Any]:
    own = os.lstat(path)
    link = os.readlink(path) if stat.S_ISLNK(own.st_mode) else None
    kind = "missing"
    with suppress(OSError):
        kind = _KINDS.get(stat.S_IFMT((os.stat(path) if link else own).st_mode), "other")
    return {
        "path": path,
        "kind": kind,
        "size": own.st_size,
        "mode": own.st_mode,
        "owner": _NAMES.get(own.st_uid, str(own.st_uid)),
        "group": _NAMES.get(own.st_gid, str(own.st_gid)),
        "modified_s": own.st_mtime,
        "link": link,
        "metadata": _metadata_of(path),
    }


def set_metadata(descriptor: int, metadata: dict[str, str]) -> None:
    for name in _metadata_of(descriptor):
        os.removexattr(descriptor, _METADATA + name)
    for name, value in metadata.items():
        os.setxattr(descriptor, _METADATA + name, value.encode())


def _metadata_of(file: str | int) -> dict[str, str]:
    try:
        return {
            name.removeprefix(_METADATA): os.getxattr(file, name).decode(errors="replace")
            for name in os.listxattr(file)
            if name.startswith(_METADATA)
        }
    except OSError:  # the file system has none
        return {}
