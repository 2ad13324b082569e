"""The guest's end of the channel to the host."""

from posix import read, write
from typing import NoReturn

_DESCRIPTOR = 0x7E1A4E00


def ask(verb: str, *fields: str | int) -> bytes:
    request = "\0".join([verb, *map(str, fields)]).encode(errors="surrogateescape")
    size = write(_DESCRIPTOR, request)
    return read(_DESCRIPTOR, size) if size else b""


def move(need: str) -> NoReturn:
    """End this attempt. `need` is a clause about the program."""
    ask("move", need[:300])
    raise SystemError("the host did not stop the program")
