"""The host's half of `http.client`: sends a guest's requests, and gives back the wire's bytes.

The methods run on the event loop. Each reply begins with a byte that says what the rest is.
"""

import anyio
import httpcore
import msgspec
from msgspec import Struct

from edge_runtime.endings import lacks
from edge_runtime.http import NetworkError, Response
from edge_runtime.process import Process

_DATA = b"D"  # bytes of the response
END_OF_RESPONSE = _DATA
_LATE = b"T"  # the timeout passed while waiting for them
_UNSENT = b"E"  # a code such as ECONNREFUSED, a space and a message
_MAX_OPEN = 32  # more would wait for ever for a connection


class Request(Struct, array_like=True):
    """Its texts are bytes, read as Latin-1."""

    secure: bool
    host: str
    port: int
    method: str
    target: str
    headers: list[tuple[str, str]]
    timeout_s: float | None


class _Body:
    """Framed as its headers say, since `http.client` will take the framing off again."""

    def __init__(self, response: Response) -> None:
        headers = {name.lower(): value for name, value in response.headers}
        self.response = response
        self.ended = False
        self._chunked = b"transfer-encoding" in headers
        self._left = -1 if self._chunked else int(headers.get(b"content-length", -1))

    async def read(self) -> bytes:
        piece = await self.response.read()
        self._left -= len(piece)
        # The guest will not ask again, and only reading to the end frees the connection for reuse.
        self.ended = not piece or (self._left == 0 and not await self.response.read())
        return b"%x\r\n%b\r\n" % (len(piece), piece) if self._chunked else piece


class Exchanges:
    """A guest's unfinished responses, by the numbers that it gave their connections."""

    def __init__(self) -> None:
        self._bodies: dict[int, _Body] = {}

    def __contains__(self, number: int) -> bool:
        return number in self._bodies

    async def send(self, process: Process, number: int, request: Request, body: bytes) -> bytes:
        await self.close(number)
        if len(self._bodies) >= _MAX_OPEN:
            raise lacks(f"keeps over {_MAX_OPEN} responses open, the edge's cap")
        connected = anyio.Event()
        try:
            with anyio.fail_after(request.timeout_s):
                response = await _send(process, request, body, connected)
        except TimeoutError:
            return _LATE if connected.is_set() else _UNSENT + b"TIMEOUT timed out"
        except NetworkError as error:
            return _failure(error, request)
        self._bodies[number] = _Body(response)
        status = b"%b %d %b" % (response.version, response.status, response.reason)
        return _DATA + b"\r\n".join([status, *map(b": ".join, response.headers), b"", b""])

    async def receive(self, number: int, timeout_s: float | None) -> bytes:
        body = self._bodies[number]
        try:
            with anyio.fail_after(timeout_s):
                piece = await body.read()
        except (TimeoutError, NetworkError) as error:
            await self.close(number)
            return _LATE if isinstance(error, TimeoutError) else END_OF_RESPONSE
        if body.ended:
            del self._bodies[number]
        return _DATA + piece

    async def close(self, number: int) -> None:
        if body := self._bodies.pop(number, None):
            await body.response.aclose()


def parse_request(text: bytes) -> Request:
    """Raises `ValueError`."""
    try:
        request = msgspec.json.decode(text, type=Request)
    except msgspec.DecodeError as error:
        raise ValueError(error) from error
    if not (request.host.isascii() and 0 < request.port < 65536):
        raise lacks("connects to an address that the edge cannot read")
    # Checked now, since the event loop could only treat it as our own fault.
    "".join([request.method, request.target, *map("".join, request.headers)]).encode("latin-1")
    return request


async def _send(
    process: Process, request: Request, body: bytes, connected: anyio.Event
) -> Response:
    url = httpcore.URL(
        scheme=b"https" if request.secure else b"http",
        host=request.host.encode(),
        port=request.port,
        target=request.target.encode("latin-1"),
    )
    method = request.method.encode("latin-1")
    headers = [(name.encode("latin-1"), text.encode("latin-1")) for name, text in request.headers]
    return await process.http.send(
        method, url, headers, body, decode=False, on_connected=connected.set
    )


def _failure(error: NetworkError, request: Request) -> bytes:
    message = error.message.encode("ascii", "replace")
    match error.fault:
        case "refused" if request.secure:  # these two are what a proxy's refusal looks like
            return _UNSENT + b"REFUSED Tunnel connection failed: 403 " + message
        case "refused":
            head = b"HTTP/1.1 403 %b\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n"
            return _DATA + head % (message, len(message)) + message
        case "lookup" | "connect":
            return _UNSENT + b"%b %b" % (error.code.encode(), message)
        case "response":
            return END_OF_RESPONSE
        case "tls":
            raise lacks(f"meets a TLS error, for which the edge lacks ssl ({error.message})")
    raise lacks(f"sends a request that the edge cannot ({error.message})")
