"""One call to a sandbox. Its output is pulled, so a slow reader holds the sender back."""

import asyncio
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import msgspec

from twolane._channel import Channel, raised_for
from twolane._errors import ServiceError, TwolaneError
from twolane._operations import Operation
from twolane._sandbox_messages import (
    CALL_LAPSES_S,
    PIECE_BYTES,
    CallPage,
    CallRequest,
    OpenCall,
    Piece,
    ReadCall,
    WriteCall,
)
from twolane._sandbox_types import Step

_MOST_VALUE_BYTES = 64 << 20


class Call:
    """Iterating gives each piece of output. One of the stream `json` is one whole value."""

    def __init__(self, channel: Channel, sandbox_id: str) -> None:
        self._channel = channel
        self._subject = f"sandbox.{sandbox_id}"
        self._id = uuid.uuid4().hex
        self._page = CallPage(pieces=[])
        self._unread: deque[Piece] = deque()
        self._half_line = bytearray()
        self._received = self._sent = 0
        self._sending = anyio.Lock()

    @property
    def step(self) -> Step:
        """Once a call that is a step has been read to its end."""
        assert self._page.step
        return self._page.step

    async def send(self, data: bytes, *, more: bool = True) -> None:
        """Input for a call that has ended is dropped, and reading tells why."""
        async with self._sending:
            for start in range(0, len(data) or 1, PIECE_BYTES):
                piece, is_last = data[start : start + PIECE_BYTES], start + PIECE_BYTES >= len(data)
                request = WriteCall(
                    self._id, offset=self._sent, data=piece, more=more or not is_last
                )
                await self._ask("write", request, dict)
                self._sent += len(piece)

    def __aiter__(self) -> "Call":
        return self

    async def __anext__(self) -> Piece:
        while not self._unread:
            if self._page.refusal:
                raise raised_for(self._page.refusal)
            if self._page.done:
                raise StopAsyncIteration
            self._take(await self._ask("read", ReadCall(self._id, after=self._received), CallPage))
        return self._unread.popleft()

    async def value(self, shape: Any) -> Any:
        """The next piece, which has to be a value."""
        return value_of(await anext(self, Piece("json", b"")), shape)

    async def values(self, shape: Any = Any) -> list[Any]:
        """To the end."""
        return [value_of(piece, shape) async for piece in self]

    async def _open(self, operation: Operation, data: bytes, more: bool) -> None:
        request = OpenCall(self._id, do=operation, data=data, more=more)
        self._take(await self._ask("open", request, CallPage))
        self._sent = len(data)

    def _take(self, page: CallPage) -> None:
        self._page = page
        self._received += len(page.pieces)
        for piece in page.pieces:
            if piece.stream != "json":
                self._unread.append(piece)
                continue
            self._half_line += piece.data
            if len(self._half_line) > _MOST_VALUE_BYTES:
                raise ServiceError("too_large", "The sandbox sent a value of over 64 MiB.")
            if b"\n" in piece.data:
                *lines, self._half_line = self._half_line.split(b"\n")
                self._unread += (Piece("json", bytes(line)) for line in lines)

    async def _keep_alive(self) -> None:
        """For a caller that is slow to read."""
        with suppress(TwolaneError):
            while not self._page.done:
                await anyio.sleep(CALL_LAPSES_S / 3)
                await self._ask("keep", CallRequest(self._id), dict)

    async def _close(self) -> None:
        if not self._page.done:
            with anyio.move_on_after(2, shield=True), suppress(TwolaneError):
                await self._ask("close", CallRequest(self._id), dict)

    async def _ask(self, verb: str, request: CallRequest, shape: Any) -> Any:
        slow = verb in ("open", "write")  # these wait for a resumption, or for a reader
        return await self._channel.ask(f"{self._subject}.{verb}", request, shape, slow=slow)


@asynccontextmanager
async def calling(
    channel: Channel, sandbox_id: str, operation: Operation, data: bytes | None = b""
) -> AsyncIterator[Call]:
    """`data` is the whole input. With None, the input stays open for `send`."""
    call, is_long = Call(channel, sandbox_id), len(data or b"") > PIECE_BYTES
    chores = []
    try:
        await call._open(operation, b"" if is_long else data or b"", is_long or data is None)
        chores.append(asyncio.create_task(call._keep_alive()))
        if data and is_long:  # beside the reading, or each end could wait for the other
            chores.append(asyncio.create_task(_send_all(call, data)))
        yield call
    finally:
        for chore in chores:
            chore.cancel()
        await call._close()


async def _send_all(call: Call, data: bytes) -> None:
    with suppress(TwolaneError):  # the reader meets it too
        await call.send(data, more=False)


def value_of(piece: Piece, shape: Any) -> Any:
    try:
        return msgspec.json.decode(piece.data, type=shape)
    except (ValueError, RecursionError) as error:  # its code may have taken its agent over
        raise ServiceError("bad_reply", f"The sandbox's reply is malformed: {error}.") from None
