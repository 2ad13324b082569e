"""A call's input and output, between a caller who asks for pages and a sandbox that streams."""

import time
from contextlib import suppress

import anyio

from router.requests import refusal_for
from twolane import RequestError
from twolane._messages import Refusal
from twolane._sandbox_messages import CALL_LAPSES_S, PIECE_BYTES, CallPage, Piece, WriteCall
from twolane._sandbox_types import Step

_WAIT_S = 4  # well within the time that a client waits for a reply
_BYTES_PER_PIECE = 64


class OpenedCall:
    def __init__(self) -> None:
        self.scope = anyio.CancelScope()
        self.done = False
        self._sink, self.input = anyio.create_memory_object_stream[bytes](1)
        self._writing = anyio.Lock(fast_acquire=True)
        self._written = 0
        self._pieces: list[Piece] = []
        self._first = 0  # the number of the oldest piece that the caller may lack
        self._bytes = 0
        self._step: Step | None = None
        self._refusal: Refusal | None = None
        self._changed = anyio.Event()
        self._asked_at = time.monotonic()

    @property
    def has_lapsed(self) -> bool:
        return time.monotonic() - self._asked_at > CALL_LAPSES_S

    def keep(self) -> None:
        self._asked_at = time.monotonic()

    async def write(self, request: WriteCall) -> None:
        self.keep()
        async with self._writing:
            if request.offset > self._written and not self.done:
                raise RequestError("invalid_request", f"The input is at offset {self._written}.")
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                if request.offset == self._written and request.data:
                    await self._sink.send(request.data)
                    self._written += len(request.data)
                if not request.more:
                    self._sink.close()

    async def page(self, after: int) -> CallPage:
        self.keep()
        if not self._first <= after <= self._first + len(self._pieces):
            raise RequestError("invalid_request", f"The output is at piece {self._first}.")
        self._bytes -= sum(map(_weight, self._pieces[: after - self._first]))
        self._pieces, self._first = self._pieces[after - self._first :], after
        self._announce()
        with anyio.move_on_after(_WAIT_S):
            while not (self._pieces or self.done):
                await self._changed.wait()
        size = 0
        for count, piece in enumerate(self._pieces):
            if (size := size + _weight(piece)) > PIECE_BYTES and count:
                return CallPage(pieces=self._pieces[:count])
        return CallPage(
            pieces=[*self._pieces], done=self.done, step=self._step, refusal=self._refusal
        )

    async def put(self, piece: Piece) -> None:
        while self._bytes > 2 * PIECE_BYTES:
            await self._changed.wait()
        self._pieces.append(piece)
        self._bytes += _weight(piece)
        self._announce()

    def end(self, step: Step | None = None, fault: Exception | None = None) -> None:
        if not self.done:
            self.done, self._step = True, step
            self._refusal = refusal_for(fault) if fault else None
            self.input.close()
            self._sink.close()
            self.scope.cancel()
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()


def _weight(piece: Piece) -> int:
    return len(piece.data) + _BYTES_PER_PIECE
