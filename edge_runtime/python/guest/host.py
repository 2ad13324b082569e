"""The guest's end of the channel to the host."""

from posix import read, write
from typing import NoReturn

_DESCRIPTOR = 0x7E1A4E00
_PIECE_BYTES = 63 * 1024


def ask(verb: str, *fields: str | int) -> bytes:
    request = "\0".join([verb, *map(str, fields)]).encode(errors="surrogateescape")
    size = write(_DESCRIPTOR, request)
    return read(_DESCRIPTOR, size) if size else b""


def hand_over(*parts: bytes | memoryview) -> None:
    """Give the host what is too large for one request. The next request says what it is for."""
    for part in parts:
        for start in range(0, len(part), _PIECE_BYTES):
            write(_DESCRIPTOR, b"piece\0" + memoryview(part)[start : start + _PIECE_BYTES])


def move(need: str) -> NoReturn:
    """End this attempt. `need` is a clause about the program."""
    ask("move", need[:300])
    raise SystemError("the host did not stop the program")
