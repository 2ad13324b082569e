"""Connections in both directions: from a caller to a port here, and from here to the proxy."""

import asyncio
import errno
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from .. import frames, layout
from .call import Call, Refusal
from .link import Link, Tunnel

_PIECE_BYTES = 64 * 1024


async def connect(call: Call) -> None:
    port = call.request["port"]
    for address in ("127.0.0.1", "::1") if port != layout.PROXY_PORT else ():
        try:
            reader, writer = await asyncio.open_connection(address, port)
        except OSError as error:
            if error.errno == errno.EMFILE:
                raise
            continue
        with closing(writer):
            await call.give(None)
            sending = asyncio.create_task(_to_socket(call.read, writer))
            try:
                return await _from_socket(reader, partial(call.send, frames.STDOUT))
            finally:
                sending.cancel()
    raise Refusal("port_closed", f"Nothing in the sandbox listens on port {port}.")


async def offer_proxy(link: Link) -> None:
    async def accept(reader: StreamReader, writer: StreamWriter) -> None:
        async def send(tunnel: Tunnel) -> None:
            await _from_socket(reader, tunnel.write)
            tunnel.tell(frames.FINISHED)

        async def serve(tunnel: Tunnel) -> None:
            sending = asyncio.create_task(send(tunnel))
            try:
                await _to_socket(tunnel.read, writer)
            finally:
                sending.cancel()

        with closing(writer):
            await link.reach_proxy(serve)

    await asyncio.start_server(accept, "127.0.0.1", layout.PROXY_PORT, backlog=1024)


async def _to_socket(read: Callable[[], Awaitable[bytes]], writer: StreamWriter) -> None:
    with suppress(OSError):
        while data := await read():
            writer.write(data)
            await writer.drain()
        writer.write_eof()


async def _from_socket(reader: StreamReader, send: Callable[[bytes], Awaitable[None]]) -> None:
    with suppress(OSError):
        while data := await reader.read(_PIECE_BYTES):
            await send(data)
