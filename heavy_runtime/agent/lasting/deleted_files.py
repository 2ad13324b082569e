"""Whether a process still holds a deleted file. gVisor dies if it is told to checkpoint that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .. import layout
from .call import Call

_MARK = b" (deleted)"
_IN_MEMORY = (b"/dev/", b"/memfd:", b"/SYSV", layout.SOURCES.encode())  # so saved with the rest


async def holds_deleted_files(call: Call) -> None:
    try:
        held = any(
            path.endswith(_MARK) and not path.startswith(_IN_MEMORY)
            for pid in os.listdir("/proc")
            if pid.isdigit() and pid != "1"
            for path in _paths_held(f"/proc/{pid}".encode())
        )
    except PermissionError:  # there is no telling
        held = True
    await call.give(held)


def _paths_held(process: bytes) -> list[bytes]:
    paths = []
    with suppress(FileNotFoundError, ProcessLookupError), _as_owner_of(process):
        for link in (b"cwd", *(b"fd/" + each for each in os.listdir(process + b"/fd"))):
            with suppress(FileNotFoundError):
                paths.append(os.readlink(process + b"/" + link))
        with open(process + b"/maps", "rb") as maps:
            paths += (line.rstrip(b"\n").split(maxsplit=5)[-1] for line in maps)
    return paths


@contextmanager
def _as_owner_of(process: bytes) -> Iterator[None]:
    """Root lacks the capability to look into others' processes. The saved ids lead back."""
    owner, uid, gid = os.stat(process), os.getuid(), os.getgid()
    try:
        os.setresgid(owner.st_gid, owner.st_gid, gid)
        os.setresuid(owner.st_uid, owner.st_uid, uid)
        yield
    finally:
        os.setresuid(uid, uid, uid)
        os.setresgid(gid, gid, gid)
