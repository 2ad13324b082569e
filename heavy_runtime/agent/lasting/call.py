"""One call, as its handler sees it. The handler is cancelled if the caller goes."""

import asyncio
import errno
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .. import frames
from .link import Tunnel

_PIECE_BYTES = 128 * 1024
_CODES = {
    errno.ENOENT: "unknown_path",
    errno.EEXIST: "path_exists",
    errno.EACCES: "access_denied",
    errno.EPERM: "access_denied",
    errno.EROFS: "access_denied",
    errno.EISDIR: "is_directory",
    errno.ENOTDIR: "not_directory",
    errno.ENOSPC: "disk_full",
    errno.ECONNREFUSED: "port_closed",
}


class Refusal(Exception):
    """Takes a stable code, and a message for the caller."""


class Call:
    request: dict[str, Any]  # with every field of its operation

    def __init__(self, tunnel: Tunnel) -> None:
        self.read = tunnel.read  # the caller's input
        self.copy_output: Callable[[bytes], None] | None = None
        self._tunnel = tunnel
        self._sending = asyncio.Lock()

    async def receive(self) -> tuple[int, bytes]:
        kind, length = frames.HEADER.unpack(await self._exactly(frames.HEADER.size))
        return kind, await self._exactly(length)

    async def send(self, kind: int, data: bytes = b"") -> None:
        """Bytes of STDOUT or STDERR, or a frame of another kind."""
        if self.copy_output and kind in (frames.STDOUT, frames.STDERR):
            self.copy_output(data)
        async with self._sending:
            for start in range(0, len(data) or 1, _PIECE_BYTES):
                await self._tunnel.write(frames.frame(kind, data[start : start + _PIECE_BYTES]))

    async def give(self, *values: object) -> None:
        if lines := "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in values):
            await self.send(frames.VALUE, lines.encode(errors="replace"))

    async def _exactly(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (more := await self.read(count - len(data))):
                raise EOFError
            data += more
        return bytes(data)


Handler = Callable[[Call], Awaitable[None]]


async def serve_call(handlers: Mapping[str, Handler], tunnel: Tunnel) -> None:
    call = Call(tunnel)
    try:
        call.request = json.loads((await call.receive())[1])
        await handlers[call.request["op"]](call)
    except Exception as error:
        code, message = _explained(error)
        await call.send(frames.REFUSED, f"{code} {message[:4000]}".encode(errors="replace"))
    else:
        await call.send(frames.DONE)


def _explained(error: Exception) -> tuple[str, str]:
    if isinstance(error, Refusal):
        return error.args[0], error.args[1]
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return _CODES.get(error.errno or 0, "system_error"), f"{where}{error.strerror or error}."
    return "invalid_request", f"The sandbox cannot do this: {error!r}."
