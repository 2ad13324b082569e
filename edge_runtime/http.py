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
MAX_CONNECTIONS = 32
_IDLE_S = 4  # many servers hang up after five
_MAX_HEAD_BYTES = 128 * 1024
_PIECE_BYTES = 256 * 1024
_CODINGS = (b"gzip", b"x-gzip", b"deflate", b"br", b"zstd")
_REPEATABLE = (b"GET", b"HEAD")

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
        self._pieces = self._decoded() if decode else _capped(raw.aiter_stream())

    async def read(self) -> bytes:
        """The next piece of the body, or nothing at its end. Call it once at a time."""
        with _as_network_error():
            async for piece in self._pieces:
                if piece:
                    return piece
        await self.aclose()
        return b""

    async def aclose(self) -> None:
        await self._raw.aclose()

    def _decoded(self) -> AsyncIterator[bytes]:
        coding = b",".join(v for name, v in self.headers if name.lower() == b"content-encoding")
        coding = coding.strip().lower()
        pieces = _capped(self._raw.aiter_stream())
        # As in Node, one coding that nobody knows leaves the whole body as it came.
        is_known = all(each.strip() in _CODINGS for each in coding.split(b","))
        return _capped(_inflated(pieces, coding)) if is_known else pieces


async def _capped(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for piece in pieces:
        size += len(piece)
        if size > MAX_BODY_BYTES:
            raise lacks(f"reads a response of over {MAX_BODY_BYTES >> 20} MiB, the edge's cap")
        yield piece


async def _inflated(pieces: AsyncIterator[bytes], coding: bytes) -> AsyncIterator[bytes]:
    inflater = None
    async for piece in pieces:
        if not piece:
            continue
        inflater = inflater or zlib.decompressobj(_window_bits(coding, piece[0]))
        while inflated := inflater.decompress(piece, _PIECE_BYTES):  # a bomb unfolds in steps
            yield inflated
            piece = inflater.unconsumed_tail
        if inflater.unused_data:
            raise lacks("reads a response that goes on after its compressed data")


def _window_bits(coding: bytes, first_byte: int) -> int:
    if coding in (b"gzip", b"x-gzip"):
        return zlib.MAX_WBITS | 16
    if coding == b"deflate":  # some servers leave out zlib's header
        return zlib.MAX_WBITS if first_byte & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
    raise lacks(
        f"reads a response in {coding[:20].decode('latin-1')!a} coding, which the edge lacks"
    )


class HttpSession(httpcore.AsyncNetworkBackend):
    """One attempt's connections. They are never shared, as each was checked for this job."""

    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._requests = 0
        self._pool = httpcore.AsyncConnectionPool(
            _trust(),
            max_connections=MAX_CONNECTIONS,
            keepalive_expiry=_IDLE_S,
            network_backend=self,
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
    except zlib.error as error:
        raise NetworkError("response", str(error).rpartition(": ")[2], "EBADMSG") from None
    except (httpcore.NetworkError, httpcore.RemoteProtocolError) as error:
        raise NetworkError("response", str(error), "ECONNRESET") from None
