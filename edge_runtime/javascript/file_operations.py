"""The operations behind `fs`. Those that take a path or a descriptor do a whole job in one call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, TypeAlias

import msgspec

from edge_runtime.descriptors import Open
from edge_runtime.endings import lacks
from edge_runtime.javascript.operations import Natural, PathName, operation
from edge_runtime.nodes import File, Node, Stream
from edge_runtime.process import Process

Flags: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=63)]
Mode: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=0o7777)]

MAX_READ_BYTES = 16 << 20  # the guest holds several copies while it takes a reply in
_OWNER_SHIFT = 6


@contextmanager
def _opened(process: Process, file: str | int, flags: Open, mode: int = 0o666) -> Iterator[int]:
    if isinstance(file, int):
        yield file
        return
    fd = process.descriptors.open(file, flags, mode)
    try:
        yield fd
    finally:
        process.descriptors.close(fd)


def _node(process: Process, file: str | int, follow: bool = True) -> Node:
    if isinstance(file, int):
        node = process.descriptors.get(file).node
    else:
        node = process.files.find(file, follow=follow)
    if isinstance(node, Stream):
        raise lacks("examines a standard stream or a device")
    return node


@operation
async def read_file(process: Process, file: PathName | Natural) -> bytes:
    with _opened(process, file, Open.READ) as fd:
        return await read(process, fd, 1 << 53, None)


@operation
async def write_file(
    process: Process, file: PathName | Natural, flags: Flags, mode: Mode, *, content: bytes
) -> None:
    with _opened(process, file, Open(flags), mode) as fd:
        await process.descriptors.write(fd, content)


@operation
async def copy_file(process: Process, source: PathName, target: PathName, flags: Flags) -> None:
    original = _node(process, source)
    if not isinstance(original, File) or process.files.locate(target)[2] is original:
        raise lacks("copies a directory, or a file onto itself")
    await write_file(process, target, flags, 0o666, content=await read_file(process, source))
    _node(process, target).permissions = original.permissions


@operation
async def open_file(process: Process, path: PathName, flags: Flags, mode: Mode) -> int:
    return process.descriptors.open(path, Open(flags), mode)


@operation
async def close(process: Process, fd: Natural) -> None:
    if fd <= 2:
        raise lacks("closes a standard stream")
    process.descriptors.close(fd)


@operation
async def read(process: Process, fd: Natural, size: Natural, position: Natural | None) -> bytes:
    _require_seekable(process, fd, position)
    data = await process.descriptors.read(fd, min(size, MAX_READ_BYTES + 1), position)
    if len(data) > MAX_READ_BYTES:
        raise lacks("reads more at once than the edge allows")
    return data


@operation
async def write(process: Process, fd: Natural, position: Natural | None, *, content: bytes) -> int:
    _require_seekable(process, fd, position)
    return await process.descriptors.write(fd, content, position)


def _require_seekable(process: Process, fd: int, position: int | None) -> None:
    if position is not None:
        _node(process, fd)


@operation
async def truncate(process: Process, file: PathName | Natural, size: Natural) -> None:
    with _opened(process, file, Open.READ | Open.WRITE) as fd:
        if Open.WRITE not in process.descriptors.get(fd).flags:
            raise lacks("truncates a file that is not open for writing")
        await process.descriptors.truncate(_node(process, fd), size)


@operation
async def stat(
    process: Process, file: PathName | Natural, follow: bool
) -> tuple[int, int, int, float, float]:
    node = _node(process, file, follow)
    return node.mode, node.size, node.inode, node.accessed_ns / 1e6, node.modified_ns / 1e6


@operation
async def access(process: Process, path: PathName, wanted: Mode) -> None:
    process.files.find(path).require(wanted << _OWNER_SHIFT)


@operation
async def chmod(process: Process, path: PathName, mode: Mode) -> None:
    node = _node(process, path)
    if node in (process.files.root, process.files.tmp, process.files.workspace):
        raise lacks("changes the mode of a mounted directory")
    node.permissions = mode


@operation
async def list_directory(process: Process, path: PathName) -> list[tuple[str, int]]:
    entries = process.files.listdir(process.files.find_directory(path))
    return [(name, node.mode) for name, node in entries.items()]


@operation
async def mkdir(process: Process, path: PathName, mode: Mode) -> None:
    process.files.mkdir(path, mode)


@operation
async def rmdir(process: Process, path: PathName) -> None:
    process.files.rmdir(path)


@operation
async def unlink(process: Process, path: PathName) -> None:
    process.files.unlink(path)


@operation
async def rename(process: Process, old: PathName, new: PathName) -> None:
    process.files.rename(old, new)


@operation
async def symlink(process: Process, target: PathName, path: PathName) -> None:
    process.files.symlink(target.encode(), path)


@operation
async def readlink(process: Process, path: PathName) -> bytes:
    return process.files.readlink(path)


@operation
async def realpath(process: Process, path: PathName) -> str:
    return process.files.realpath(path)


@operation
async def chdir(process: Process, path: PathName) -> str:
    process.files.chdir(path)
    return process.files.cwd.path
