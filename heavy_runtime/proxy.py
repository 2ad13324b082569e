"""The HTTP proxy that is a container's only way out. It runs in the worker."""

from contextlib import suppress
from typing import cast
from urllib.parse import urlsplit

import anyio
import h11
from anyio.abc import ByteStream

from heavy_runtime.agent.layout import PROXY_PORT
from router.egress import Egress, HostRefused
from router.hosts import HostRule

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOP_BY_HOP = (b"connection", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection")
_HUNG_UP = (OSError, anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError)


def proxy_environment(allow_hosts: list[str], source: bytes) -> dict[str, str]:
    """Loopback stays the container's own, for a server that the job starts, unless it is listed."""
    listed = {HostRule.parse(each).host for each in allow_hosts}
    own = "" if listed.intersection(_LOOPBACK) else ",".join(_LOOPBACK)
    url = f"http://127.0.0.1:{PROXY_PORT}"
    variables = {"http_proxy": url, "https_proxy": url, "no_proxy": own}
    variables |= {name.upper(): each for name, each in variables.items()}
    # This doubles the time that Node takes to start. With no host allowed, all that it buys is
    # the name of a refused one.
    if allow_hosts or b"fetch" in source or b"http" in source:
        variables["NODE_USE_ENV_PROXY"] = "1"
    return variables


async def serve_proxy(client: ByteStream, egress: Egress) -> None:
    """One request, since each may be for another host."""
    parser = h11.Connection(h11.SERVER)
    with suppress(*_HUNG_UP):
        try:
            request = await _next_event(parser, client)
            if not isinstance(request, h11.Request):
                return
            host, port, onward = _destination(request)
            upstream = await egress.connect(host, port)
        except (h11.ProtocolError, ValueError) as error:
            await _refuse(client, 400, f"The proxy cannot read this request: {error}")
        except HostRefused as refusal:
            await _refuse(client, 403, str(refusal))
        except OSError as error:
            await _refuse(client, 502, f"Cannot connect: {error.strerror or 'timed out'}")
        else:
            egress.note_effect()  # inside TLS, a GET cannot be told from a POST
            async with upstream:
                if onward is None:
                    await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await _relay(parser, client, upstream, onward)


def _destination(request: h11.Request) -> tuple[str, int, h11.Request | None]:
    """A host, a port, and the request to send there, or None for a tunnel."""
    target, is_tunnel = request.target.decode("ascii"), request.method == b"CONNECT"
    url = urlsplit(f"//{target}" if is_tunnel else target)
    if not url.hostname or (url.port is None if is_tunnel else url.scheme != "http"):
        raise ValueError("it needs a whole http URL, or CONNECT with a host and port")
    if is_tunnel:
        return url.hostname, url.port or 0, None
    kept = [each for each in request.headers.raw_items() if each[0].lower() not in _HOP_BY_HOP]
    headers = [(b"Host", url.netloc.rpartition("@")[2].encode()), *kept, (b"Connection", b"close")]
    path = target.split("//", 1)[1].removeprefix(url.netloc)
    path = path if path.startswith("/") else f"/{path}"
    port = 80 if url.port is None else url.port
    return url.hostname, port, h11.Request(method=request.method, target=path, headers=headers)


async def _relay(
    parser: h11.Connection, client: ByteStream, upstream: ByteStream, onward: h11.Request | None
) -> None:
    async def send_onward() -> None:
        with suppress(*_HUNG_UP, h11.ProtocolError):
            if onward is None:
                await _copy(client, upstream, first=parser.trailing_data[0])
                await upstream.send_eof()
                return
            writer, event = h11.Connection(h11.CLIENT), cast(h11.Event, onward)
            while not isinstance(event, h11.EndOfMessage):
                await upstream.send(writer.send(event) or b"")
                event = await _next_event(parser, client)
            await upstream.send(writer.send(event) or b"")
            async for _ in client:  # a client that hangs up is not waited for
                pass
        exchange.cancel_scope.cancel()

    async with anyio.create_task_group() as exchange:
        exchange.start_soon(send_onward)
        with suppress(*_HUNG_UP):
            await _copy(upstream, client)
        exchange.cancel_scope.cancel()


async def _copy(source: ByteStream, target: ByteStream, first: bytes = b"") -> None:
    if first:
        await target.send(first)
    async for piece in source:
        await target.send(piece)


async def _next_event(parser: h11.Connection, client: ByteStream) -> h11.Event:
    while not isinstance(event := parser.next_event(), h11.Event):
        parser.receive_data(await client.receive())
    return event


async def _refuse(client: ByteStream, status: int, message: str) -> None:
    """In the reason phrase too, which is all that most clients show of a refused tunnel."""
    text = ascii(message[:600])[1:-1].replace("\\'", "'").encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(text) + 1))]
    head = h11.Response(
        status_code=status, reason=text, headers=[*headers, ("Connection", "close")]
    )
    await client.send((h11.Connection(h11.SERVER).send(head) or b"") + text + b"\n")
