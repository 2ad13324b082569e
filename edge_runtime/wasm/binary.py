"""The primitives of WebAssembly's binary format. For our own guests only, never a job's module."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")

HEADER = b"\0asm\1\0\0\0"
PAGE_BYTES = 65536
I32 = b"\x7f"
I32_CONST = b"\x41"
END = b"\x0b"


class Section(IntEnum):
    TYPE = 1
    IMPORT = 2
    FUNCTION = 3
    TABLE = 4
    MEMORY = 5
    GLOBAL = 6
    EXPORT = 7
    START = 8
    ELEMENT = 9
    CODE = 10
    DATA = 11


class Sort(IntEnum):
    FUNCTION = 0
    TABLE = 1
    MEMORY = 2
    GLOBAL = 3


class Reader:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]

    def byte(self) -> int:
        return self.take(1)[0]

    def expect(self, expected: bytes) -> None:
        if (found := self.take(len(expected))) != expected:
            raise ValueError(f"expected {expected.hex()}, found {found.hex()}")

    def unsigned(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def signed(self) -> int:
        start = self.position
        value = self.unsigned()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> (bits - 1) else value

    def sized(self) -> bytes:
        return self.take(self.unsigned())

    def name(self) -> str:
        return self.sized().decode()

    def vector(self, item: Callable[["Reader"], T]) -> list[T]:
        return [item(self) for _ in range(self.unsigned())]


def sections(binary: bytes) -> Iterator[tuple[int, bytes]]:
    """The sections of a module or a component."""
    reader = Reader(binary, len(HEADER))
    while reader.position < len(binary):
        yield reader.byte(), reader.sized()


def assemble(contents: Iterable[tuple[int, bytes]]) -> bytes:
    return HEADER + b"".join(bytes([section]) + sized(body) for section, body in contents)


def unsigned(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + unsigned(value >> 7)


def signed(value: int) -> bytes:
    if -0x40 <= value < 0x40:
        return bytes([value & 0x7F])
    return bytes([value & 0x7F | 0x80]) + signed(value >> 7)


def constant(value: int) -> bytes:
    return I32_CONST + signed(value)


def sized(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def vector(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return unsigned(len(listed)) + b"".join(listed)
