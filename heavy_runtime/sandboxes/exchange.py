"""One operation, in a tunnel of its own to the sandbox's agent."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from anyio.abc import ByteStream

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost
from twolane import RequestError
from twolane._sandbox_messages import Piece, StreamName

_STREAMS: dict[int, StreamName] = {
    frames.STDOUT: "stdout",
    frames.STDERR: "stderr",
    frames.VALUE: "json",
}
_REFUSAL = re.compile(r"([a-z_]{1,40}) (.*)", re.DOTALL)
_MOST_VALUE_BYTES = 1 << 16


class Exchange:
    """A `Conversation`."""

    def __init__(self, tunnel: ByteStream) -> None:
        self.link = AgentLink(_AsStdio(tunnel))
        self._tunnel = tunnel

    async def send(self, data: bytes) -> None:
        with suppress(anyio.BrokenResourceError):
            await self._tunnel.send(data)

    async def end_input(self) -> None:
        await self._tunnel.send_eof()

    async def __aiter__(self) -> AsyncIterator[Piece]:
        expected = {*_STREAMS, frames.DONE, frames.REFUSED}
        while (frame := await self.link.receive(expected, patience_s=None))[0] in _STREAMS:
            yield Piece(_STREAMS[frame[0]], frame[1])
        if frame[0] == frames.REFUSED:
            if not (said := _REFUSAL.fullmatch(frame[1][:5000].decode(errors="replace"))):
                raise AgentLost("its agent sent a malformed refusal")
            raise RequestError(said[1], said[2])

    async def value(self, shape: Any) -> Any:
        """Reads to the end. No value counts as null."""
        data = b""
        async for piece in self:
            data = (data + piece.data)[:_MOST_VALUE_BYTES]
        try:
            return msgspec.json.decode(data or b"null", type=shape)
        except (ValueError, RecursionError) as error:
            raise AgentLost("its agent sent a malformed report") from error


class _AsStdio:
    last_errors = ""

    def __init__(self, tunnel: ByteStream) -> None:
        self._tunnel = tunnel

    async def send(self, data: bytes) -> int:
        try:
            await self._tunnel.send(data)
        except anyio.BrokenResourceError:
            raise BrokenPipeError from None
        return len(data)

    async def receive(self) -> bytes:
        return await anext(self._tunnel, b"")

    def close(self) -> None:
        pass
