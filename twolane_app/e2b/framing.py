"""The frames of a Connect stream: a byte of flags, four of length, and that much JSON."""

import struct
from collections.abc import AsyncIterable, AsyncIterator

import msgspec

from twolane import RequestError
from twolane_app.http.bodies import check_size

_HEAD = struct.Struct(">BI")
_MESSAGE, _END = 0, 2


def frame(message: object, *, is_last: bool = False) -> bytes:
    body = msgspec.json.encode(message)
    return _HEAD.pack(_END if is_last else _MESSAGE, len(body)) + body


async def messages_in(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """A frame that is too long is refused by its head, before any of it is kept."""
    unread = bytearray()
    async for piece in body:
        unread += piece
        while len(unread) >= _HEAD.size:
            flags, size = _HEAD.unpack_from(unread)
            if flags != _MESSAGE:
                raise RequestError(
                    "invalid_request", f"A frame has the flags {flags}. Send plain messages only."
                )
            check_size(size)
            if len(unread) < (end := _HEAD.size + size):
                break
            yield bytes(unread[_HEAD.size : end])
            del unread[:end]
    if unread:
        raise RequestError("invalid_request", "The request ends in the middle of a frame.")
