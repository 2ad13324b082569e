"""Copying cached paths from a checkout in which another program is running.

That program may change anything at any moment. A file is taken only if it is as the manifest says
both before and after it is read, and a cached path with one that is not is left out whole.
"""

import os
import stat
from contextlib import suppress

from . import layout
from .manifest import MODE, MODIFIED_S, State, States, parent_of, root_of, state_of
from .tidying import erase

_PIECE_BYTES = 1 << 20


def borrow(cached: States, roots: set[bytes]) -> None:
    spoiled = {b""}
    for path in sorted(cached):  # parents first
        if (root := root_of(path, roots)) in spoiled:
            continue
        try:
            if path == root:
                os.makedirs(parent_of(root) or b".", exist_ok=True)
            _copy(path, cached[path])
        except OSError:
            spoiled.add(root)
            with suppress(FileNotFoundError):
                erase(root)


def _copy(path: bytes, state: State) -> None:
    source = layout.LENDER.encode() + b"/" + path
    if stat.S_ISDIR(state[MODE]):
        os.mkdir(path)
    elif stat.S_ISLNK(state[MODE]):
        with _Unchanged(source, state, os.O_PATH) as link:
            os.symlink(os.readlink(b"", dir_fd=link), path)
    else:
        with _Unchanged(source, state, os.O_RDONLY) as original, open(path, "xb") as copy:
            while piece := os.read(original, _PIECE_BYTES):
                copy.write(piece)
        os.chmod(path, stat.S_IMODE(state[MODE]))
        os.utime(path, (state[MODIFIED_S], state[MODIFIED_S]))


class _Unchanged:
    def __init__(self, path: bytes, state: State, flags: int) -> None:
        self._descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        self._state = state

    def __enter__(self) -> int:
        if state_of(os.fstat(self._descriptor)) != self._state:
            os.close(self._descriptor)
            raise OSError("it has changed")
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self.__enter__())
