"""The C library's functions on open files."""

import struct

from edge_runtime.descriptors import Open
from edge_runtime.endings import lacks
from edge_runtime.nodes import Directory, File, FileError, Node, Stream, SystemDirectory
from edge_runtime.process import HostFunction, Process
from edge_runtime.python import channel
from edge_runtime.python.state import state_of

_USER = 1000
_STAT = struct.Struct("<QQQIII4xQqi4xq" + "qi4x" * 3)
_INTEGER = struct.Struct("<i")
_GET_FD_FLAGS, _SET_FD_FLAGS = 1, 2
_CLOSE_ON_EXEC = 1


def signed(value: int, bits: int = 64) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def write_stat(process: Process, node: Node, address: int) -> None:
    is_system = isinstance(node, SystemDirectory) or node is process.files.tmp
    owner = 0 if is_system else _USER
    links = 2 if isinstance(node, Directory) else int(not isinstance(node, File) or node.linked)
    blocks = -(-node.size // 4096) * 8
    moments = node.accessed_ns, node.modified_ns, node.changed_ns
    times = [part for moment in moments for part in divmod(moment, 10**9)]
    fields = 1, node.inode, links, node.mode, owner, owner, 0, node.size, 4096, blocks, *times
    process.instance.write(address, _STAT.pack(*fields))


async def _read(process: Process, fd: int, address: int, size: int) -> int:
    if fd == channel.DESCRIPTOR:
        data = state_of(process).reply[:size]
    else:
        data = await process.descriptors.read(fd, size)
    process.instance.write(address, data)
    return len(data)


async def _write(process: Process, fd: int, address: int, size: int) -> int:
    data = process.instance.read(address, size)
    if fd == channel.DESCRIPTOR:
        return await channel.answer(process, data)
    if isinstance(process.descriptors.get(fd).node, Stream):
        state_of(process).empty_stdout()  # it was written first
    return await process.descriptors.write(fd, data)


def _position(process: Process, fd: int, position: int) -> int:
    if signed(position) < 0:
        raise FileError("EINVAL")
    process.descriptors.seek(fd, 0, 1)  # fails on a pipe
    return position


async def _pread(process: Process, fd: int, address: int, size: int, position: int) -> int:
    data = await process.descriptors.read(fd, size, _position(process, fd, position))
    process.instance.write(address, data)
    return len(data)


async def _pwrite(process: Process, fd: int, address: int, size: int, position: int) -> int:
    data = process.instance.read(address, size)
    return await process.descriptors.write(fd, data, _position(process, fd, position))


async def _lseek(process: Process, fd: int, offset: int, whence: int) -> int:
    if whence in (3, 4):
        raise lacks("seeks to a file's holes, which the edge does not keep")
    return process.descriptors.seek(fd, signed(offset), whence)


async def _tell(process: Process, fd: int) -> int:
    return process.descriptors.seek(fd, 0, 1)


async def _close(process: Process, fd: int) -> None:
    state_of(process).forget_descriptor(fd)
    process.descriptors.close(fd)


async def _fstat(process: Process, fd: int, address: int) -> None:
    write_stat(process, process.descriptors.get(fd).node, address)


async def _ftruncate(process: Process, fd: int, size: int) -> None:
    opened = process.descriptors.get(fd)
    if Open.WRITE not in opened.flags:
        raise FileError("EINVAL")
    await process.descriptors.truncate(opened.node, signed(size))


async def _fsync(process: Process, fd: int) -> None:
    if isinstance(process.descriptors.get(fd).node, Stream):
        raise FileError("EINVAL")


async def _advise(process: Process, *_: int) -> None:
    """Advice changes nothing for files in memory."""


async def _isatty(process: Process, fd: int) -> int:
    return 0


async def _fcntl(process: Process, fd: int, command: int, rest: int) -> int:
    process.descriptors.get(fd)
    if command == _GET_FD_FLAGS:
        return _CLOSE_ON_EXEC * (fd > 2)
    if command == _SET_FD_FLAGS and process.instance.read(rest, 4) == _INTEGER.pack(_CLOSE_ON_EXEC):
        return 0
    raise lacks("changes or reads a descriptor's flags, which the edge does not keep")


async def _ioctl(process: Process, *_: int) -> None:
    raise lacks("controls a device, which the edge cannot do")


FUNCTIONS: dict[str, HostFunction] = {
    "read": _read,
    "write": _write,
    "pread": _pread,
    "pwrite": _pwrite,
    "lseek": _lseek,
    "__wasilibc_tell": _tell,
    "close": _close,
    "fstat": _fstat,
    "ftruncate": _ftruncate,
    "fsync": _fsync,
    "fdatasync": _fsync,
    "posix_fadvise": _advise,
    "isatty": _isatty,
    "fcntl": _fcntl,
    "ioctl": _ioctl,
}
