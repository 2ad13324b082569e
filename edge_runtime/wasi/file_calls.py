"""WASI's calls on descriptors and paths."""

import struct
import time

from msgspec import Struct

from edge_runtime.descriptors import Open, OpenFile
from edge_runtime.nodes import Directory, FileError, Node
from edge_runtime.process import Process
from edge_runtime.wasi.abi import (
    MAX_TRANSFER_BYTES,
    file_type,
    path_at,
    provides,
    put,
    put_status,
    signed,
    vectors_at,
)
from workspace.paths import MOUNT

_RIGHT_TO_READ, _RIGHT_TO_WRITE, _ALL_RIGHTS = 1 << 1, 1 << 6, (1 << 28) - 1
_FOLLOW = _APPEND = 1
_POINTER_BYTES = 8
_OPEN_FLAGS = (Open.CREATE, Open.DIRECTORY, Open.EXCLUSIVE, Open.TRUNCATE)  # by bit


_SCRATCH = "/.tmp"  # were it /tmp, the relative path tmp/a would lead there too, and be lost


class OpenDirectories(Struct):
    preopened: dict[OpenFile, bytes] = {}
    listings: dict[int, list[str]] = {}  # by descriptor, for those being read


def preopen(process: Process) -> None:
    """WASI has no working directory: C libraries take relative paths to the one named `.`."""
    process.attempt.env.setdefault("TMPDIR", _SCRATCH)
    files, process.state = process.files, OpenDirectories()
    for name, directory in (
        (".", files.workspace),
        (MOUNT, files.workspace),
        (_SCRATCH, files.tmp),
    ):
        opened = OpenFile(directory, Open.READ)
        process.descriptors.install(opened)
        process.state.preopened[opened] = name.encode()


def _preopened_name(process: Process, fd: int) -> bytes:
    name: bytes | None = process.state.preopened.get(process.descriptors.get(fd))
    if name is None:
        raise FileError("EBADF")
    return name


def _place(process: Process, fd: int, address: int, length: int) -> tuple[str, Directory]:
    return path_at(process, address, length), process.descriptors.directory(fd)


def _forget_listing(process: Process, fd: int) -> None:
    process.files.charge(-_POINTER_BYTES * len(process.state.listings.pop(fd, ())))


def _set_times(node: Node, accessed_ns: int, modified_ns: int, flags: int) -> None:
    if flags & 0b0011:
        node.accessed_ns = accessed_ns if flags & 0b0001 else time.time_ns()
    if flags & 0b1100:
        node.modified_ns = modified_ns if flags & 0b0100 else time.time_ns()


@provides("ii:i")
async def fd_prestat_get(process: Process, fd: int, result_at: int) -> None:
    put(process, result_at, "II", 0, len(_preopened_name(process, fd)))


@provides("iii:i")
async def fd_prestat_dir_name(process: Process, fd: int, address: int, length: int) -> None:
    process.instance.write(address, _preopened_name(process, fd)[:length])


@provides("iiiIi:i")
async def fd_pread(
    process: Process, fd: int, vectors: int, count: int, position: int | None, result_at: int
) -> None:
    buffers = vectors_at(process, vectors, count)
    data = await process.descriptors.read(fd, sum(length for _, length in buffers), position)
    start = 0
    for address, length in buffers:
        process.instance.write(address, data[start : start + length])
        start += length
    put(process, result_at, "I", len(data))


@provides("iiii:i")
async def fd_read(process: Process, fd: int, vectors: int, count: int, result_at: int) -> None:
    await fd_pread(process, fd, vectors, count, None, result_at)


@provides("iiiIi:i")
async def fd_pwrite(
    process: Process, fd: int, vectors: int, count: int, position: int | None, result_at: int
) -> None:
    data = b"".join(process.instance.read(*each) for each in vectors_at(process, vectors, count))
    put(process, result_at, "I", await process.descriptors.write(fd, data, position))


@provides("iiii:i")
async def fd_write(process: Process, fd: int, vectors: int, count: int, result_at: int) -> None:
    await fd_pwrite(process, fd, vectors, count, None, result_at)


@provides("iIii:i")
async def fd_seek(process: Process, fd: int, offset: int, whence: int, result_at: int) -> None:
    put(process, result_at, "Q", process.descriptors.seek(fd, signed(offset), whence))


@provides("ii:i")
async def fd_tell(process: Process, fd: int, result_at: int) -> None:
    await fd_seek(process, fd, 0, 1, result_at)


@provides("i:i")
async def fd_close(process: Process, fd: int) -> None:
    process.descriptors.close(fd)
    _forget_listing(process, fd)


@provides("ii:i")
async def fd_renumber(process: Process, fd: int, target: int) -> None:
    process.descriptors.get(target)
    if fd != target:
        process.descriptors.install(process.descriptors.get(fd), target)
        process.descriptors.close(fd)


@provides("i:i", "fd_datasync")
async def fd_sync(process: Process, fd: int, *_: int) -> None:
    """Only the commit is durable, and rights and advice change nothing in memory."""
    process.descriptors.get(fd)


provides("iIIi:i", "fd_advise")(fd_sync)
provides("iII:i", "fd_fdstat_set_rights")(fd_sync)


@provides("ii:i")
async def fd_fdstat_get(process: Process, fd: int, result_at: int) -> None:
    opened = process.descriptors.get(fd)
    withheld = _RIGHT_TO_READ * (Open.READ not in opened.flags)
    withheld |= _RIGHT_TO_WRITE * (Open.WRITE not in opened.flags)
    flags = _APPEND * (Open.APPEND in opened.flags)
    rights = _ALL_RIGHTS & ~withheld, _ALL_RIGHTS
    put(process, result_at, "BxH4xQQ", file_type(opened.node), flags, *rights)


@provides("ii:i")
async def fd_fdstat_set_flags(process: Process, fd: int, flags: int) -> None:
    opened = process.descriptors.get(fd)
    opened.flags = opened.flags | Open.APPEND if flags & _APPEND else opened.flags & ~Open.APPEND


@provides("ii:i")
async def fd_filestat_get(process: Process, fd: int, result_at: int) -> None:
    put_status(process, result_at, process.descriptors.get(fd).node)


@provides("iI:i")
async def fd_filestat_set_size(process: Process, fd: int, size: int) -> None:
    await process.descriptors.truncate(process.descriptors.get(fd, Open.WRITE).node, size)


@provides("iII:i")
async def fd_allocate(process: Process, fd: int, offset: int, length: int) -> None:
    size = process.descriptors.get(fd).node.size
    await fd_filestat_set_size(process, fd, max(size, offset + length))


@provides("iIIi:i")
async def fd_filestat_set_times(process: Process, fd: int, *times: int) -> None:
    _set_times(process.descriptors.get(fd).node, *times)


@provides("iiiIi:i")
async def fd_readdir(
    process: Process, fd: int, address: int, length: int, cookie: int, result_at: int
) -> None:
    state: OpenDirectories = process.state
    directory = process.descriptors.directory(fd)
    if cookie == 0 or fd not in state.listings:
        # The names keep their places, so that a program may add and remove entries as it reads.
        _forget_listing(process, fd)
        state.listings[fd] = [".", "..", *process.files.listdir(directory)]
        process.files.charge(_POINTER_BYTES * len(state.listings[fd]))
    names, data = state.listings[fd], bytearray()
    length = min(length, MAX_TRANSFER_BYTES)
    while cookie < len(names) and len(data) < length:
        name, cookie = names[cookie], cookie + 1
        if node := process.files.child(directory, name):
            data += struct.pack("<QQIB3x", cookie, node.inode, len(name.encode()), file_type(node))
            data += name.encode()
    process.instance.write(address, bytes(data[:length]))
    put(process, result_at, "I", min(len(data), length))


@provides("iiiiiIIii:i")
async def path_open(
    process: Process,
    fd: int,
    lookup: int,
    address: int,
    length: int,
    how: int,
    rights: int,
    _inherited_rights: int,
    fd_flags: int,
    result_at: int,
) -> None:
    path, start = _place(process, fd, address, length)
    flags = Open(sum(flag for bit, flag in enumerate(_OPEN_FLAGS) if how >> bit & 1))
    flags |= Open.WRITE * bool(rights & _RIGHT_TO_WRITE and Open.DIRECTORY not in flags)
    flags |= Open.READ * bool(rights & _RIGHT_TO_READ or Open.WRITE not in flags)
    flags |= Open.APPEND * (fd_flags & _APPEND) | Open.NO_FOLLOW * (not lookup & _FOLLOW)
    put(process, result_at, "I", process.descriptors.open(path, flags, start=start))


@provides("iiiii:i")
async def path_filestat_get(
    process: Process, fd: int, lookup: int, address: int, length: int, result_at: int
) -> None:
    place = _place(process, fd, address, length)
    put_status(process, result_at, process.files.find(*place, follow=bool(lookup & _FOLLOW)))


@provides("iiiiIIi:i")
async def path_filestat_set_times(
    process: Process, fd: int, lookup: int, address: int, length: int, *times: int
) -> None:
    place = _place(process, fd, address, length)
    _set_times(process.files.find(*place, follow=bool(lookup & _FOLLOW)), *times)


@provides("iii:i")
async def path_create_directory(process: Process, fd: int, address: int, length: int) -> None:
    path, start = _place(process, fd, address, length)
    process.files.mkdir(path, start=start)


@provides("iii:i")
async def path_remove_directory(process: Process, fd: int, address: int, length: int) -> None:
    process.files.rmdir(*_place(process, fd, address, length))


@provides("iii:i")
async def path_unlink_file(process: Process, fd: int, address: int, length: int) -> None:
    process.files.unlink(*_place(process, fd, address, length))


@provides("iiiiii:i")
async def path_rename(process: Process, *places: int) -> None:
    old, old_start = _place(process, *places[:3])
    new, new_start = _place(process, *places[3:])
    process.files.rename(old, new, old_start, new_start)


@provides("iiiii:i")
async def path_symlink(process: Process, target_at: int, target_length: int, *place: int) -> None:
    target = path_at(process, target_at, target_length).encode(errors="surrogateescape")
    process.files.symlink(target, *_place(process, *place))


@provides("iiiiii:i")
async def path_readlink(
    process: Process, fd: int, address: int, length: int, buffer: int, room: int, result_at: int
) -> None:
    target = process.files.readlink(*_place(process, fd, address, length))[:room]
    process.instance.write(buffer, target)
    put(process, result_at, "I", len(target))
