"""Laying others' commits into the working directory, but never over what is not committed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .. import frames, layout
from ..manifest import State, parent_of, state_of
from .call import Call
from .mirror import Mirror, is_directory, is_same

_DRAFT = b".twolane-incoming"


class Incoming:
    def __init__(self, mirror: Mirror) -> None:
        self.received_bytes = 0
        self._mirror = mirror

    async def receive(self, call: Call) -> None:
        """Takes ENTRY, DATA and REMOVED up to a SEAL. Gives DOUBTFUL for what it left alone.

        What is beneath a directory has to be removed before it.
        """
        missed = []
        while (frame := await call.receive())[0] != frames.SEAL:
            kind, payload = frame
            if kind == frames.DATA:  # of a file that found no place
                continue
            path = payload if kind == frames.REMOVED else payload[frames.ENTRY_HEADER.size :]
            try:
                with _directory(parent_of(path)) as parent:
                    if kind == frames.REMOVED:
                        self._clear(parent, path)
                        self._mirror.note(path, None)
                    else:
                        await self._place(call, parent, path, payload)
            except OSError:
                missed.append(path)
        for path in missed:
            await call.send(frames.DOUBTFUL, path)

    async def _place(self, call: Call, parent: int, path: bytes, header: bytes) -> None:
        kind, executable, size, modified_s = frames.ENTRY_HEADER.unpack_from(header)
        name = _name(path)
        if kind == frames.DIRECTORY:
            if not is_directory(_state(parent, name)):
                self._clear(parent, path)
                os.mkdir(name, dir_fd=parent)
                _give_to_user(parent, name)
        else:
            try:
                await _write_draft(call, parent, kind, 0o755 if executable else 0o644, size)
                _give_to_user(parent, _DRAFT)
                os.utime(_DRAFT, (modified_s, modified_s), dir_fd=parent, follow_symlinks=False)
                self._clear(parent, path, keep_file=True)
                os.rename(_DRAFT, name, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                with suppress(OSError):
                    os.unlink(_DRAFT, dir_fd=parent)
                raise
            self.received_bytes += size
        self._mirror.note(path, _state(parent, name))

    def _clear(self, parent: int, path: bytes, *, keep_file: bool = False) -> None:
        """Fails if the path holds anything that is not committed."""
        now = _state(parent, _name(path))
        if path in self._mirror.held or not is_same(now, self._mirror.known.get(path)):
            raise FileExistsError
        if is_directory(now):
            os.rmdir(_name(path), dir_fd=parent)
        elif now and not keep_file:
            os.unlink(_name(path), dir_fd=parent)


async def _write_draft(call: Call, parent: int, kind: int, mode: int, size: int) -> None:
    if kind == frames.SYMLINK:
        os.symlink((await call.receive())[1], _DRAFT, dir_fd=parent)
        return
    with open(
        os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent), "wb"
    ) as file:
        while size:
            size -= file.write((await call.receive())[1])


@contextmanager
def _directory(path: bytes) -> Iterator[int]:
    """Name by name, so that no link leads the way out."""
    descriptor = os.open(layout.WORKSPACE, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in filter(None, path.split(b"/")):
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


def _name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def _state(parent: int, name: bytes) -> State | None:
    try:
        return state_of(os.lstat(name, dir_fd=parent))
    except FileNotFoundError:
        return None


def _give_to_user(parent: int, name: bytes) -> None:
    if not os.getuid():
        os.chown(name, layout.UID, layout.UID, dir_fd=parent, follow_symlinks=False)
