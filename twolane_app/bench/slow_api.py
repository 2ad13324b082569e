"""An API on loopback that takes as long as it is asked to: `GET /0.5` answers in half a second."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

_REPLY = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\nok"


@asynccontextmanager
async def slow_api() -> AsyncIterator[str]:
    """Gives its host and port."""
    server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=2048)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, ValueError, IndexError, asyncio.IncompleteReadError):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        await asyncio.sleep(float(target.rpartition(b"/")[2]))
        writer.write(_REPLY)
    writer.close()
