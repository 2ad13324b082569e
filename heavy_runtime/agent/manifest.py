"""What was at each path before a program ran. The host keeps it, out of the program's reach.

No process without privileges can set a file's time of change, so an equal state means equal bytes.
"""

import os
import struct
from collections.abc import Container
from typing import Final

from . import frames, host

State = tuple[int, int, int, int, float]
MODE: Final = 0
SIZE: Final = 1
CHANGED_NS: Final = 3  # after the inode
MODIFIED_S: Final = 4
States = dict[bytes, State]

_STATE = struct.Struct("=IQQqd")
_LENGTHS = struct.Struct("=QQ")  # of a table's paths, and of its states


def state_of(found: os.stat_result) -> State:
    return found.st_mode, found.st_size, found.st_ino, found.st_ctime_ns, found.st_mtime


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def root_of(path: bytes, roots: Container[bytes]) -> bytes:
    """The one of `roots` that is at or above the path, or nothing."""
    while path and path not in roots:
        path = parent_of(path)
    return path


def send_manifest(committed: States, cached: States) -> None:
    for table in (committed, cached):
        paths, states = b"\0".join(table), b"".join([_STATE.pack(*s) for s in table.values()])
        whole = _LENGTHS.pack(len(paths), len(states)) + paths + states
        for start in range(0, len(whole), frames.MAX_PAYLOAD_BYTES):
            host.send(frames.MANIFEST, whole[start : start + frames.MAX_PAYLOAD_BYTES])


def read_manifest(manifest: bytes) -> tuple[States, States]:
    """The committed paths and the cached ones."""
    tables: list[States] = []
    rest = memoryview(manifest)
    while rest:
        paths_length, states_length = _LENGTHS.unpack_from(rest)
        paths, rest = rest[_LENGTHS.size :][:paths_length], rest[_LENGTHS.size + paths_length :]
        states, rest = rest[:states_length], rest[states_length:]
        tables.append(
            dict(zip(bytes(paths).split(b"\0"), _STATE.iter_unpack(states), strict=False))
        )
    return (tables[0], tables[1]) if tables else ({}, {})
