"""How WASI preview 1 spells its functions, errors and structures."""

import stat
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from edge_runtime.endings import Trap
from edge_runtime.nodes import FileError, Node
from edge_runtime.process import HostFunction, Process

MODULE = "wasi_snapshot_preview1"
MAX_TRANSFER_BYTES = 4 << 20  # by one call, so that each is short; programs call again for more

ERRORS = {
    "EACCES": 2,
    "EBADF": 8,
    "EBUSY": 10,
    "EEXIST": 20,
    "EINVAL": 28,
    "EISDIR": 31,
    "ELOOP": 32,
    "EMFILE": 33,
    "ENAMETOOLONG": 37,
    "ENOENT": 44,
    "ENOTDIR": 54,
    "ENOTEMPTY": 55,
    "ENOTSUP": 58,
    "EPERM": 63,
    "ESPIPE": 70,
    "EXDEV": 75,
}
_FILE_TYPES = {stat.S_IFCHR: 2, stat.S_IFDIR: 3, stat.S_IFREG: 4, stat.S_IFLNK: 7}
_MAX_VECTORS = 1024
_MAX_PATH_BYTES = 8192


class Function(NamedTuple):
    signature: str  # `i` is i32 and `I` is i64, as in `iI:i`
    call: HostFunction


FUNCTIONS: dict[str, Function] = {}


def provides(signature: str, *other_names: str) -> Callable[[HostFunction], HostFunction]:
    """Offer a function under its own name. A `FileError` from it becomes the call's result."""

    def register(function: HostFunction) -> HostFunction:
        async def call(process: Process, *arguments: int) -> int:
            try:
                await function(process, *arguments)
            except FileError as error:
                return ERRORS.get(error.code, ERRORS["EINVAL"])
            return 0

        for name in (function.__name__, *other_names):
            FUNCTIONS[name] = Function(signature, call)
        return function

    return register


def put(process: Process, address: int, layout: str, *values: Any) -> None:
    process.instance.write(address, struct.pack(f"<{layout}", *values))


def signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


def path_at(process: Process, address: int, length: int) -> str:
    if length > _MAX_PATH_BYTES:
        raise FileError("ENAMETOOLONG")
    if b"\0" in (path := process.instance.read(address, length)):
        raise FileError("EINVAL")
    return path.decode(errors="surrogateescape")


def vectors_at(process: Process, address: int, count: int) -> list[tuple[int, int]]:
    """Addresses and lengths, cut off where they add up to the most that one call moves."""
    if count > _MAX_VECTORS:
        raise FileError("EINVAL")
    vectors, room = [], MAX_TRANSFER_BYTES
    for start, length in struct.iter_unpack("<II", process.instance.read(address, 8 * count)):
        vectors.append((start, min(length, room)))
        room -= vectors[-1][1]
    return vectors


def file_type(node: Node) -> int:
    return _FILE_TYPES.get(node.type_bits, 0)


def put_status(process: Process, address: int, node: Node) -> None:
    times = node.accessed_ns, node.modified_ns, node.modified_ns
    put(process, address, "QQB7xQQQQQ", 1, node.inode, file_type(node), 1, node.size, *times)


def require_fits(process: Process, address: int, length: int) -> None:
    if address + length > process.instance.memory_size():
        raise Trap("out of bounds memory access")
