"""The host's end of the frames. What arrives is untrusted: a job may have taken the agent over."""

from collections.abc import Container

import anyio

from heavy_runtime.agent import frames
from heavy_runtime.engine import Stdio

_PATIENCE_S = 120  # for a step that the agent takes while no program runs
_BATCH_BYTES = 256 * 1024


class AgentLost(Exception):
    """The agent has gone, fallen silent or broken the protocol. The message is a clause."""


class AgentLink:
    def __init__(self, stdio: Stdio) -> None:
        self._stdio = stdio
        self._unsent = bytearray()
        self._received = bytearray()

    async def queue(self, kind: int, payload: bytes = b"") -> None:
        """Send a frame, at the latest with the next `send`."""
        self._unsent += frames.frame(kind, payload)
        if len(self._unsent) >= _BATCH_BYTES:
            await self._flush()

    async def send(self, kind: int, payload: bytes = b"") -> None:
        self._unsent += frames.frame(kind, payload)
        await self._flush()

    async def _flush(self) -> None:
        batch = bytes(self._unsent)
        self._unsent.clear()
        try:
            with anyio.fail_after(_PATIENCE_S):
                await self._stdio.send(batch)
        except OSError as error:  # a time-out too
            with anyio.move_on_after(1):
                while await self._stdio.receive():  # for its last words
                    pass
            raise self._gone() from error

    async def receive(
        self, expected: Container[int], patience_s: float | None = _PATIENCE_S
    ) -> tuple[int, bytes]:
        kind, length = frames.HEADER.unpack(await self._read(frames.HEADER.size, patience_s))
        if kind not in expected or length > frames.MAX_PAYLOAD_BYTES:
            raise AgentLost(f"its agent sent an unexpected frame (kind {kind}, {length} bytes)")
        return kind, await self._read(length, patience_s)

    async def _read(self, count: int, patience_s: float | None) -> bytes:
        if len(self._received) < count:
            with anyio.move_on_after(patience_s) as waiting:
                while len(self._received) < count:
                    if not (more := await self._stdio.receive()):
                        raise self._gone()
                    self._received += more
            if waiting.cancelled_caught:
                raise AgentLost(f"its agent said nothing for {patience_s:g} s")
        data = bytes(self._received[:count])
        del self._received[:count]
        return data

    def _gone(self) -> AgentLost:
        last_words = self._stdio.last_errors.rpartition("\n")[2]
        return AgentLost(f"its agent failed ({last_words})" if last_words else "it was stopped")
