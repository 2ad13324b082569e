"""HTTP for a guest: one request and its response at a time, with the guest following redirects.

The methods run on the event loop, so a host function reaches them through `on_loop`.
"""

import errno
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Literal

import anyio
import httpcore
from httpcore._backends.anyio import AnyIOStream  # its adapter for an anyio stream, with TLS

from edge_runtime.endings import lacks
from router.egress import Egress, HostRefused

MAX_REQUESTS = 1000
MAX_BODY_BYTES = 64 << 20  # of a request, and of a response once decoded
_MAX_CONNECTIONS = 32
_MAX_HEAD_BYTES = 128 * 1024
_PIECE_BYTES = 256 * 1024
_REPEATABLE = (b"GET", b"HEAD")
_ANY_ZLIB_HEADER = zlib.MAX_WBITS | 32

Headers = list[tuple[bytes, bytes]]
Fault = Literal["refused", "lookup", "connect", "tls", "request", "response"]


class NetworkError(Exception):
    """A failure that the program sees. `code` is a POSIX name such as ECONNREFUSED, or ""."""

    def __init__(self, fault: Fault, message: str, code: str = "") -> None:
        super().__init__(message)
        self.fault = fault
        self.message = message
        self.code = code


class Response:
    def __init__(self, raw: httpcore.Response, *, decode: bool) -> None:
        self.status = raw.status
        self.reason: bytes = raw.extensions.get("reason_phrase", b"")
        self.version: bytes = raw.extensions.get("http_version", b"HTTP/1.1")
        self.headers: Headers = raw.headers
        self._raw = raw
        self._size = 0
        self._pieces = self._decoded() if decode else raw.aiter_stream()

    async def read(self) -> bytes:
        """The next piece of the body, or nothing at its end. Call it once at a time."""
        with _as_network_error():
            async for piece in self._pieces:
                self._size += len(piece)
                if self._size > MAX_BODY_BYTES:
                    raise lacks(
                        f"reads a response of over {MAX_BODY_BYTES >> 20} MiB, the edge's cap"
                    )
                if piece:
                    return piece
        await self.aclose()
        return b""

    async def aclose(self) -> None:
        await self._raw.aclose()

    async def _decoded(self) -> AsyncIterator[bytes]:
        coding = b",".join(v for name, v in self.headers if name.lower() == b"content-encoding")
        coding = coding.strip().lower()
        if coding not in (b"", b"identity", b"gzip", b"x-gzip", b"deflate"):
            raise lacks(f"reads a response in {coding[:20]!r} coding, which the edge lacks")
        inflater = None if coding in (b"", b"identity") else zlib.decompressobj(_ANY_ZLIB_HEADER)
        async for piece in self._raw.aiter_stream():
            if inflater is None:
                yield piece
                continue
            while inflated := inflater.decompress(piece, _PIECE_BYTES):  # a bomb unfolds in steps
                yield inflated
                piece = inflater.unconsumed_tail


class HttpSession(httpcore.AsyncNetworkBackend):
    """One attempt's connections. They are never shared, as each was checked for this job."""

    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._requests = 0
        self._pool = httpcore.AsyncConnectionPool(
            _trust(), max_connections=_MAX_CONNECTIONS, network_backend=self
        )

    async def send(
        self,
        method: bytes,
        url: httpcore.URL,
        headers: Headers,
        body: bytes,
        *,
        decode: bool,
        on_connected: Callable[[], None] = lambda: None,
    ) -> Response:
        """Sends just these headers, so give `Host` and `Content-Length`. Raises `NetworkError`."""
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            raise lacks(f"makes over {MAX_REQUESTS:,} requests, the edge's cap")
        if len(body) > MAX_BODY_BYTES:
            raise lacks(f"sends a body of over {MAX_BODY_BYTES >> 20} MiB, the edge's cap")
        if (
            len(url.target) + sum(len(name) + len(value) for name, value in headers)
            > _MAX_HEAD_BYTES
        ):
            raise NetworkError("request", "The URL and headers are too long.")

        async def trace(event: str, _: Any) -> None:
            if event.endswith("send_request_headers.started"):
                on_connected()
                if method not in _REPEATABLE:
                    self._egress.note_effect()

        extensions = {"trace": trace}
        request = httpcore.Request(
            method, url, headers=headers, content=body, extensions=extensions
        )
        with _as_network_error():
            return Response(await self._pool.handle_async_request(request), decode=decode)

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> AnyIOStream:
        return AnyIOStream(await self._egress.connect(host, port))

    async def aclose(self) -> None:
        with anyio.move_on_after(1, shield=True), suppress(Exception):
            await self._pool.aclose()


@cache
def _trust() -> ssl.SSLContext:
    return httpcore.default_ssl_context()


@contextmanager
def _as_network_error() -> Iterator[None]:
    try:
        yield
    except HostRefused as refusal:
        raise NetworkError("refused", str(refusal)) from None
    except socket.gaierror as error:
        raise NetworkError("lookup", error.strerror or "", "ENOTFOUND") from None
    except (httpcore.ConnectError, ssl.SSLError) as error:  # connecting itself raises OSError
        raise NetworkError("tls", str(error)) from None
    except OSError as error:
        code = errno.errorcode.get(error.errno or errno.ETIMEDOUT, "")
        raise NetworkError("connect", error.strerror or "timed out", code) from None
    except (httpcore.LocalProtocolError, httpcore.UnsupportedProtocol, UnicodeError) as error:
        raise NetworkError("request", str(error)) from None
    except (httpcore.NetworkError, httpcore.RemoteProtocolError, zlib.error) as error:
        raise NetworkError("response", str(error), "ECONNRESET") from None
