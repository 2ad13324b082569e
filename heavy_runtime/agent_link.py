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
        self._sending = anyio.Lock(fast_acquire=True)
        self._receiving = anyio.Lock(fast_acquire=True)

    def close(self) -> None:
        self._stdio.close()

    async def queue(self, kind: int, payload: bytes = b"") -> None:
        """Send a frame, at the latest with the next `send`."""
        self._unsent += frames.frame(kind, payload)
        if len(self._unsent) >= _BATCH_BYTES:
            await self._flush()

    async def send(self, kind: int, payload: bytes = b"") -> None:
        self._unsent += frames.frame(kind, payload)
        await self._flush()

    async def _flush(self) -> None:
        """What a cancelled sender leaves goes out first with the next, so no frame is torn."""
        try:
            async with self._sending:
                while self._unsent:
                    with anyio.fail_after(_PATIENCE_S):
                        sent = await self._stdio.send(bytes(self._unsent[:_BATCH_BYTES]))
                    del self._unsent[:sent]
        except OSError as error:  # a time-out too
            with anyio.move_on_after(1):  # for its last words
                while len(self._received) < _BATCH_BYTES and await self._receive_more():
                    pass
            raise self._gone() from error

    async def _receive_more(self) -> bool:
        async with self._receiving:
            more = await self._stdio.receive()
            self._received += more
        return bool(more)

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
                    if not await self._receive_more() and len(self._received) < count:
                        raise self._gone()
            if waiting.cancelled_caught:
                raise AgentLost(f"its agent said nothing for {patience_s:g} s")
        data = bytes(self._received[:count])
        del self._received[:count]
        return data

    def _gone(self) -> AgentLost:
        last_words = self._stdio.last_errors.rpartition("\n")[2]
        return AgentLost(f"its agent failed ({last_words})" if last_words else "it was stopped")
