"""HTTP requests for a server that runs in a sandbox."""

from collections.abc import Iterable

import anyio
import h11
from anyio.abc import ByteStream
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from twolane import RequestError, ServiceError
from twolane._sandbox import Sandbox
from twolane_app.e2b.access import TOKEN_HEADERS
from twolane_app.e2b.errors import not_supported
from twolane_app.http.streaming import Streamed, Write

_OF_ONE_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect"}
_CREDENTIALS = {name.lower().encode() for name in TOKEN_HEADERS.values()}
_SET_BY_US = {b"transfer-encoding", b"date"}


class Forwarded(Response):
    """Sends the request on, over a connection of its own, and is the server's response."""

    def __init__(self, sandbox: Sandbox, port: str, request: Request) -> None:
        if not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
            raise RequestError("invalid_request", f"{port[:20]!r} is not a port.")
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise not_supported("WebSockets on this port", "Use `Sandbox.connect` in its client.")
        self._sandbox, self._port, self._request = sandbox, int(port), request
        self._http = h11.Connection(h11.CLIENT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._sandbox.connect(self._port) as server:
            await self._send_request(server)

            async def produce(write: Write) -> None:
                while not isinstance(event := await self._next(server), h11.EndOfMessage):
                    if isinstance(event, h11.Response):
                        response.status_code = event.status_code
                        response.raw_headers = _without(event.headers, _OF_ONE_HOP | _SET_BY_US)
                        await write(b"")
                    elif isinstance(event, h11.Data):
                        await write(bytes(event.data))

            response = Streamed(produce)
            await response(scope, receive, send)

    async def _send_request(self, server: ByteStream) -> None:
        scope = self._request.scope
        target = scope["raw_path"] + (
            b"?" + scope["query_string"] if scope["query_string"] else b""
        )
        headers = _without(scope["headers"], _OF_ONE_HOP | _CREDENTIALS)
        if "host" not in self._request.headers:
            headers.append((b"host", b"localhost"))
        headers.append((b"connection", b"close"))
        head = h11.Request(method=scope["method"], target=target, headers=headers)
        await server.send(self._http.send(head))
        async for piece in self._request.stream():
            if piece:
                await server.send(self._http.send(h11.Data(piece)))
        if end := self._http.send(h11.EndOfMessage()):
            await server.send(end)

    async def _next(self, server: ByteStream) -> h11.Event:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                try:
                    self._http.receive_data(await server.receive())
                except anyio.EndOfStream:
                    self._http.receive_data(b"")
        except h11.RemoteProtocolError as error:
            message = f"Port {self._port} gave no HTTP response: {str(error)[:200]}."
            raise ServiceError("bad_reply", message) from None
        if isinstance(event, type | h11.ConnectionClosed):
            raise ServiceError("bad_reply", f"Port {self._port} gave no HTTP response.")
        return event


def _without(
    headers: Iterable[tuple[bytes, bytes]], names: set[bytes]
) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name not in names]
