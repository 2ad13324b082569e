"""What a fuzzer needs to know of a parser, and the stand-ins that the targets share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import cycle

from workspace.entry import Content

SEPARATOR = b"\xfe"  # between the parts of one input, so that an edit leaves their lengths true


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], Awaitable[None]]  # raises if the parser did wrong by these bytes
    seeds: list[bytes]  # inputs that get far
    words: list[bytes]  # worth putting anywhere in them


def in_pieces(data):
    """As a socket might hand it over."""
    start, sizes = 0, cycle((1, 7, 3, 64, 2, 4096, 65536))
    while start < len(data):
        yield data[start : (start := start + next(sizes))]


class InlineContents:
    async def write(self, pieces):
        data = b"".join([piece async for piece in pieces])
        return Content(len(data), data)

    async def read(self, content):
        return content.inline
