"""The hops of `fetch`. Each is an exchange, which the guest numbers, reads and closes."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, TypeAlias, TypeVar

import anyio
import httpcore
import msgspec

from edge_runtime.endings import lacks
from edge_runtime.http import MAX_BODY_BYTES, MAX_CONNECTIONS, Fault, NetworkError, Response
from edge_runtime.javascript.operations import Natural, operation
from edge_runtime.process import Process
from edge_runtime.waiting import on_loop

T = TypeVar("T")
Latin1: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\A[\x00-\xff]*\Z")]


class Hop(msgspec.Struct):
    method: Latin1
    scheme: Literal["http", "https"]
    host: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    target: Latin1
    headers: list[tuple[Latin1, Latin1]]


class Head(msgspec.Struct):
    status: int
    reason: str
    headers: list[tuple[str, str]]


class Failure(msgspec.Struct):
    fault: Fault
    message: str
    code: str


class Exchange:
    """Its methods run on the event loop. Once it is closed, they give None."""

    def __init__(self, upload_bytes: int) -> None:
        self.upload_bytes = upload_bytes
        self._response: Response | None = None
        self._waiting: anyio.CancelScope | None = None
        self._closed = False

    async def send(self, process: Process, hop: Hop, body: bytes) -> Head | Failure | None:
        return await self._until_closed(lambda: self._send(process, hop, body))

    async def read(self) -> bytes | Failure | None:
        return await self._until_closed(self._response.read) if self._response else None

    async def close(self) -> None:
        self._closed = True
        if self._waiting:
            self._waiting.cancel()
        elif self._response:
            await self._response.aclose()

    async def _send(self, process: Process, hop: Hop, body: bytes) -> Head:
        target = hop.target.encode("latin-1")
        url = httpcore.URL(scheme=hop.scheme, host=hop.host, port=hop.port, target=target)
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in hop.headers]
        self._response = response = await process.http.send(
            hop.method.encode("latin-1"), url, headers, body, decode=True
        )
        return Head(
            response.status,
            response.reason.decode(errors="replace"),
            [(name.decode().lower(), value.decode("latin-1")) for name, value in response.headers],
        )

    async def _until_closed(self, work: Callable[[], Awaitable[T]]) -> T | Failure | None:
        if self._closed or self._waiting:
            return None
        try:
            with anyio.CancelScope() as self._waiting:
                return await work()
        except NetworkError as error:
            return Failure(error.fault, error.message, error.code)
        finally:
            self._waiting = None
            if self._closed:
                await self.close()
        return None


@operation
async def send_request(
    process: Process, number: Natural, hop: Hop, *, content: bytes
) -> Head | Failure | None:
    exchanges: dict[int, Exchange] = process.state.exchanges
    if number in exchanges or len(exchanges) >= MAX_CONNECTIONS:
        raise lacks("has more requests open than the edge allows")
    if len(content) + sum(each.upload_bytes for each in exchanges.values()) > MAX_BODY_BYTES:
        raise lacks(f"sends over {MAX_BODY_BYTES >> 20} MiB at once, the edge's cap")
    exchange = exchanges[number] = Exchange(len(content))
    head = await on_loop(exchange.send, process, hop, content)
    if not isinstance(head, Head):
        exchanges.pop(number, None)
    return head


@operation
async def read_response(process: Process, number: Natural) -> bytes | Failure | None:
    """The next piece of the body. Anything else, or an empty piece, ends the exchange."""
    exchanges: dict[int, Exchange] = process.state.exchanges
    piece = await on_loop(exchanges[number].read) if number in exchanges else None
    if not piece or isinstance(piece, Failure):
        exchanges.pop(number, None)
    return piece


@operation
async def close_exchange(process: Process, number: Natural) -> None:
    if exchange := process.state.exchanges.pop(number, None):
        await on_loop(exchange.close)
