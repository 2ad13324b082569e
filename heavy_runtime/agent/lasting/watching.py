"""Reporting changes in a directory, from inotify."""

import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .call import Call, Refusal
from .descriptors import read_now, readable
from .files import acting_for
from .path_info import info_of

_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie, and the length of a name
_KINDS = {
    0x2: "write",
    0x4: "chmod",
    0x40: "rename",
    0x80: "create",
    0x100: "create",
    0x200: "remove",
}
_OVERFLOW, _DROPPED, _ONLY_DIRECTORY, _IS_DIRECTORY = 0x4000, 0x8000, 0x0100_0000, 0x4000_0000
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, path: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
    return result


class _Watcher:
    def __init__(self, root: str, *, recursive: bool) -> None:
        self.descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), root)
        self._root = root
        self._recursive = recursive
        self._directories: dict[int, str] = {}

    def add(self, directory: str) -> list[str]:
        """Returns what is beneath it, of which no event will tell."""
        unvisited, found = [directory], []
        while unvisited:
            path = os.path.join(self._root, each := unvisited.pop())
            try:
                mask = sum(_KINDS) | _ONLY_DIRECTORY
                number = _libc.inotify_add_watch(self.descriptor, os.fsencode(path), mask)
                self._directories[_checked(number, path)] = each
                for entry in list(os.scandir(path)) if self._recursive else ():
                    found.append(os.path.join(each, entry.name))
                    if entry.is_dir(follow_symlinks=False):
                        unvisited.append(found[-1])
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                if not each:
                    raise
        return found

    def events(self, data: bytes) -> Iterator[dict[str, Any]]:
        start = 0
        while start < len(data):
            number, mask, _, length = _EVENT.unpack_from(data, start)
            start += _EVENT.size + length
            name = os.fsdecode(data[start - length : start].rstrip(b"\0"))
            if mask & _OVERFLOW:
                raise Refusal("watch_overflow", "Changes came faster than they were read.")
            if mask & _DROPPED:
                self._directories.pop(number, None)
            elif name and number in self._directories and (kind := _KINDS.get(mask & sum(_KINDS))):
                yield self._event(kind, path := os.path.join(self._directories[number], name))
                if self._recursive and kind == "create" and mask & _IS_DIRECTORY:
                    yield from (self._event(kind, each) for each in self.add(path))

    def _event(self, kind: str, path: str) -> dict[str, Any]:
        info = None
        if kind not in ("remove", "rename"):
            with suppress(OSError):
                info = info_of(os.path.join(self._root, path))
        return {"kind": kind, "path": path, "info": info}


async def watch(call: Call) -> None:
    with acting_for(call) as root:
        os.close(os.open(root, os.O_RDONLY | os.O_DIRECTORY))
    watcher = _Watcher(root, recursive=call.request["recursive"])
    try:
        watcher.add("")
        await call.give(None)
        while True:
            await readable([watcher.descriptor])
            await call.give(*watcher.events(read_now(watcher.descriptor) or b""))
    finally:
        os.close(watcher.descriptor)
