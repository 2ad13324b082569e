"""Clean-up that outlasts a framework's cancellation."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from twolane import TwolaneError

_MOST_S = 30


async def clean_up(work: Callable[[], Awaitable[object]]) -> None:
    """For a caller that was cancelled, and raises that afterwards.

    It has a task of its own, since frameworks use `Task.cancel`, which passes anyio's shields.
    """

    async def bounded() -> None:
        with anyio.move_on_after(_MOST_S), suppress(TwolaneError):
            await work()

    task = asyncio.create_task(bounded())
    with anyio.CancelScope(shield=True):
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.shield(task)
