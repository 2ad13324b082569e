"""The C library's functions on names and directories."""

import stat
import struct
import time

from edge_runtime.descriptors import Open
from edge_runtime.endings import Stop, lacks
from edge_runtime.nodes import Directory, FileError, Node
from edge_runtime.process import HostFunction, Process
from edge_runtime.python.libc_descriptors import signed, write_stat
from edge_runtime.python.state import state_of
from twolane import Status

_HERE = 0xFFFFFFFE  # AT_FDCWD
_NO_FOLLOW, _REMOVE_DIRECTORY = 1, 4
_NOW, _UNCHANGED = -1, -2
_MAX_UNREAD_ENTRIES = 1_000_000  # they wait in the host's memory
_TIMES = struct.Struct("<qi4xqi4x")
_DIRECTORY_ENTRY = struct.Struct("<QB")
_ENTRY_TYPES = {stat.S_IFDIR: 3, stat.S_IFREG: 4, stat.S_IFLNK: 7}

# C code passes WASI's flags, a program Linux's, and an `opener` may mix them. Only WASI has a bit
# for each kind of access, which tells whose the few bits are that both use.
_WASI_ACCESS = 0x14000000
_WASI_FLAGS = {
    0x04000000: Open.READ,
    0x10000000: Open.WRITE,
    0x1: Open.APPEND,
    0x1000: Open.CREATE,
    0x2000: Open.DIRECTORY,
    0x4000: Open.EXCLUSIVE,
    0x8000: Open.TRUNCATE,
    0x01000000: Open.NO_FOLLOW,
}
_LINUX_ACCESS = (Open.READ, Open.WRITE, Open.READ | Open.WRITE, Open(0))
_LINUX_FLAGS = {
    0o100: Open.CREATE,
    0o200: Open.EXCLUSIVE,
    0o1000: Open.TRUNCATE,
    0o2000: Open.APPEND,
    0o200000: Open.DIRECTORY,
    0o400000: Open.NO_FOLLOW,
}
_LINUX_PATH, _LINUX_UNNAMED = 0o10000000, 0o20000000


def _open_flags(bits: int) -> Open:
    if bits & _LINUX_PATH:
        raise lacks("opens a file with O_PATH, which the edge lacks")
    if bits & _LINUX_UNNAMED:
        raise lacks("opens a file with O_TMPFILE, which the edge lacks")
    flags = sum(flag.value for bit, flag in _LINUX_FLAGS.items() if bits & bit)
    if bits & _WASI_ACCESS:
        return Open(flags | sum(flag.value for bit, flag in _WASI_FLAGS.items() if bits & bit))
    return _LINUX_ACCESS[bits & 3] | flags


def _at(process: Process, fd: int, address: int) -> tuple[str, Directory | None]:
    path = state_of(process).path_at(address)
    return path, None if fd == _HERE or path.startswith("/") else process.descriptors.directory(fd)


def _find(process: Process, fd: int, address: int, flags: int) -> Node:
    return process.files.find(*_at(process, fd, address), follow=not flags & _NO_FOLLOW)


async def _openat(process: Process, fd: int, address: int, bits: int, rest: int) -> int:
    flags, (path, start) = _open_flags(bits), _at(process, fd, address)
    mode = int.from_bytes(process.instance.read(rest, 4), "little") if Open.CREATE in flags else 0
    return process.descriptors.open(path, flags, mode, start)


async def _fopen(process: Process, *_: int) -> None:
    """CPython uses this only to quote a line with a syntax error, which it can do without."""
    raise FileError("ENOENT")


async def _fstatat(process: Process, fd: int, address: int, result: int, flags: int = 0) -> None:
    write_stat(process, _find(process, fd, address, flags), result)


async def _lstat(process: Process, address: int, result: int) -> None:
    await _fstatat(process, _HERE, address, result, _NO_FOLLOW)


async def _faccessat(process: Process, fd: int, address: int, mode: int, flags: int = 0) -> None:
    node = _find(process, fd, address, flags)
    node.require((mode & 7) << 6)


async def _mkdirat(process: Process, fd: int, address: int, mode: int) -> None:
    path, start = _at(process, fd, address)
    process.files.mkdir(path, mode, start)


async def _unlinkat(process: Process, fd: int, address: int, flags: int = 0) -> None:
    remove = process.files.rmdir if flags & _REMOVE_DIRECTORY else process.files.unlink
    remove(*_at(process, fd, address))


async def _rmdir(process: Process, address: int) -> None:
    await _unlinkat(process, _HERE, address, _REMOVE_DIRECTORY)


async def _renameat(process: Process, old_fd: int, old: int, new_fd: int, new: int) -> None:
    old_path, old_start = _at(process, old_fd, old)
    new_path, new_start = _at(process, new_fd, new)
    process.files.rename(old_path, new_path, old_start, new_start)


async def _rename(process: Process, old: int, new: int) -> None:
    await _renameat(process, _HERE, old, _HERE, new)


async def _symlinkat(process: Process, target: int, fd: int, address: int) -> None:
    text = state_of(process).text_at(target)
    process.files.symlink(text.encode(errors="surrogateescape"), *_at(process, fd, address))


async def _symlink(process: Process, target: int, address: int) -> None:
    await _symlinkat(process, target, _HERE, address)


async def _readlinkat(process: Process, fd: int, address: int, result: int, size: int) -> int:
    target = process.files.readlink(*_at(process, fd, address))[:size]
    process.instance.write(result, target)
    return len(target)


async def _truncate(process: Process, address: int, size: int) -> None:
    node = _find(process, _HERE, address, 0)
    node.require(stat.S_IWUSR)
    await process.descriptors.truncate(node, signed(size))


def _set_times(process: Process, node: Node, address: int) -> None:
    now = time.time_ns()
    given = _TIMES.unpack(process.instance.read(address, _TIMES.size)) if address else (0, _NOW) * 2

    def chosen(seconds: int, nanoseconds: int, old: int) -> int:
        if abs(seconds) >> 33:
            raise lacks("gives a file a time that file systems keep in different ways")
        return {_NOW: now, _UNCHANGED: old}.get(nanoseconds, seconds * 10**9 + nanoseconds)

    node.accessed_ns = chosen(given[0], given[1], node.accessed_ns)
    node.modified_ns = chosen(given[2], given[3], node.modified_ns)
    node.changed_ns = time.time_ns()


async def _utimensat(process: Process, fd: int, address: int, times: int, flags: int) -> None:
    _set_times(process, _find(process, fd, address, flags), times)


async def _futimens(process: Process, fd: int, times: int) -> None:
    _set_times(process, process.descriptors.get(fd).node, times)


async def _utimes(process: Process, address: int, _: int) -> None:
    """Only SQLite calls this, to touch its lock."""
    _set_times(process, _find(process, _HERE, address, 0), 0)


async def _chdir(process: Process, address: int) -> None:
    process.files.chdir(state_of(process).path_at(address))


async def _getcwd(process: Process, result: int, size: int) -> int:
    if process.files.cwd.removed:
        raise FileError("ENOENT")
    path = process.files.cwd.path.encode() + b"\0"
    if len(path) > size:
        raise FileError("ERANGE")
    process.instance.write(result, path)
    return result


async def _opendir(process: Process, address: int) -> int:
    """A `DIR *` is its descriptor plus one, so that it is never null."""
    state = state_of(process)
    path = state.path_at(address)
    entries = process.files.listdir(process.files.find_directory(path))
    if len(entries) + sum(map(len, state.listings.values())) > _MAX_UNREAD_ENTRIES:
        raise Stop(Status.OUT_OF_MEMORY)
    fd = process.descriptors.open(path, Open.READ)
    state.listings[fd] = list(reversed(entries.items()))
    return fd + 1


async def _readdir(process: Process, handle: int) -> int:
    state = state_of(process)
    if not (unread := state.listings.get(handle - 1)):
        return 0
    name, node = unread.pop()
    head = _DIRECTORY_ENTRY.pack(node.inode, _ENTRY_TYPES.get(node.type_bits, 0))
    return state.lend(head + name.encode())


async def _closedir(process: Process, handle: int) -> None:
    state_of(process).forget_descriptor(handle - 1)
    process.descriptors.close(handle - 1)


def _from_here(function: HostFunction) -> HostFunction:
    return lambda process, *arguments: function(process, _HERE, *arguments)


FUNCTIONS: dict[str, HostFunction] = {
    "open": _from_here(_openat),
    "openat": _openat,
    "fopen": _fopen,
    "stat": _from_here(_fstatat),
    "lstat": _lstat,
    "fstatat": _fstatat,
    "access": _from_here(_faccessat),
    "faccessat": _faccessat,
    "mkdir": _from_here(_mkdirat),
    "mkdirat": _mkdirat,
    "unlink": _from_here(_unlinkat),
    "unlinkat": _unlinkat,
    "rmdir": _rmdir,
    "rename": _rename,
    "renameat": _renameat,
    "symlink": _symlink,
    "symlinkat": _symlinkat,
    "readlink": _from_here(_readlinkat),
    "readlinkat": _readlinkat,
    "truncate": _truncate,
    "utimensat": _utimensat,
    "utimes": _utimes,
    "futimens": _futimens,
    "chdir": _chdir,
    "getcwd": _getcwd,
    "opendir": _opendir,
    "readdir": _readdir,
    "closedir": _closedir,
}
