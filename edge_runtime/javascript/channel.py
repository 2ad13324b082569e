"""Carries out a guest's operations, at once or in the background of its event loop."""

import asyncio
from typing import Annotated, Any

import msgspec

from edge_runtime.endings import lacks
from edge_runtime.http import MAX_CONNECTIONS

# Importing these registers their operations.
from edge_runtime.javascript import (  # noqa: F401
    crypto_operations,
    fetch_operations,
    file_operations,
    program_operations,
    url_operations,
)
from edge_runtime.javascript.operations import OPERATIONS, Natural, Work, operation
from edge_runtime.nodes import FileError
from edge_runtime.process import Process
from edge_runtime.waiting import Errand, on_loop

_MAX_IN_BACKGROUND = 8  # the guest queues the rest
# These hold little each, and may wait for long, so they have room of their own.
_ON_NETWORK = (b'["send_request"', b'["read_response"')
_request = msgspec.json.Decoder(tuple[str, msgspec.Raw])


class Channel:
    """Background work is stepped only inside the guest's own calls, so it never races with it."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.long_reply = b""  # kept until the guest has made room for it
        self._unfinished: dict[int, Work] = {}
        self._errands: dict[int, Errand] = {}
        self._running: dict[int, asyncio.Future[Any]] = {}
        self._on_network: set[int] = set()
        self.finished: dict[int, Any] = {}
        self.exchanges: dict[int, fetch_operations.Exchange] = {}

    async def perform(self, request: bytes, content: bytes) -> tuple[bytes, bool]:
        """The reply, and whether it is plain bytes rather than JSON."""
        answer = await self._work(request, content)
        if isinstance(answer, bytes):
            return answer, True
        try:
            return msgspec.json.encode(answer), False
        except UnicodeEncodeError:
            raise lacks("uses a name that is not UTF-8") from None

    async def _work(self, request: bytes, content: bytes, background: bool = False) -> Any:
        try:
            name, encoded = _request.decode(request)
            function, decoder, takes_content = OPERATIONS[name]
            arguments = decoder.decode(encoded)
            if background and function in (begin, wait, collect):
                raise KeyError(name)
        except (ValueError, KeyError, RecursionError):
            raise lacks("passes an argument that the edge does not take") from None
        try:
            if takes_content:
                return await function(self._process, *arguments, content=content)
            return await function(self._process, *arguments)
        except FileError as error:
            return {"failure": error.code}

    def begin(self, ticket: int, request: bytes, content: bytes) -> None:
        taken = self._unfinished.keys() | self.finished.keys()
        self._on_network &= taken
        if request.startswith(_ON_NETWORK):
            self._on_network.add(ticket)
            is_full = len(self._on_network) > MAX_CONNECTIONS
        else:
            is_full = len(taken - self._on_network) >= _MAX_IN_BACKGROUND
        if ticket in taken or is_full:
            raise lacks("has more going on at once than the edge allows")
        self._unfinished[ticket] = self._work(request, content, background=True)
        self._step(ticket, None)

    async def wait(self, seconds: float | None) -> None:
        if not self.finished and (seconds != 0 or self._unfinished):
            await on_loop(self._run_errands, seconds)
        for ticket in [ticket for ticket, errand in self._running.items() if errand.done()]:
            self._step(ticket, self._running.pop(ticket).result())

    def close(self) -> None:
        for errand in self._running.values():
            errand.cancel()
        for work in self._unfinished.values():
            work.close()

    def _step(self, ticket: int, answer: Any) -> None:
        try:
            self._errands[ticket] = self._unfinished[ticket].send(answer)
        except StopIteration as returned:
            del self._unfinished[ticket]
            self.finished[ticket] = returned.value

    async def _run_errands(self, seconds: float | None) -> None:
        while self._errands:
            ticket, errand = self._errands.popitem()
            self._running[ticket] = asyncio.ensure_future(errand())
        awaited = self._running.values() or [asyncio.Future[Any]()]
        await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)


@operation
async def begin(process: Process, ticket: Natural, request: str, *, content: bytes) -> None:
    process.state.begin(ticket, request.encode(), content)


@operation
async def wait(
    process: Process, milliseconds: Annotated[float, msgspec.Meta(ge=0, le=1 << 32)] | None
) -> list[int]:
    """Sleep until background work ends, or for this long. Returns the tickets to `collect`."""
    await process.state.wait(None if milliseconds is None else milliseconds / 1000)
    return list(process.state.finished)


@operation
async def collect(process: Process, ticket: Natural) -> Any:
    return process.state.finished.pop(ticket, None)
