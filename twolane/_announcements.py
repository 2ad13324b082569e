"""Waiting for a result. Announcements are best effort, so a waiter also asks now and then."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import nats.errors
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

_ASK_EVERY_S = 2


@asynccontextmanager
async def listening(connection: Connection, subject: str) -> AsyncIterator[asyncio.Future[Msg]]:
    announcement: asyncio.Future[Msg] = asyncio.Future()
    subscription = await connection.subscribe(subject, future=announcement, max_msgs=1)
    try:
        yield announcement
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()


async def announced(
    announcement: asyncio.Future[Msg], ask: Callable[[], Awaitable[bytes | None]]
) -> bytes:
    while not announcement.done():
        await asyncio.wait([announcement], timeout=_ASK_EVERY_S)
        if not announcement.done() and (result := await ask()):
            return result
    return announcement.result().data
