"""Letting an async adapter take the blocking client too, as a framework's `run_sync` needs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from twolane import Client, SyncClient, SyncSandbox

T = TypeVar("T")


def async_client(client: Client | SyncClient) -> Client:
    """To be used only within `on_loop_of`."""
    if not isinstance(client, Client | SyncClient):
        raise TypeError(
            "This takes the client that `with twolane.connect_sync()` or "
            f"`async with twolane.connect()` gives, not a {type(client).__name__}."
        )
    return client._inner if isinstance(client, SyncClient) else client


async def on_loop_of(
    client: Client | SyncClient | SyncSandbox, work: Callable[[], Awaitable[T]]
) -> T:
    if isinstance(client, SyncClient | SyncSandbox):
        return await asyncio.wrap_future(client._portal.start_task_soon(work))
    return await work()
