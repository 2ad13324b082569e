"""Builds that many jobs wait for: each runs once, for as long as anyone waits."""

import asyncio
from collections.abc import Awaitable, Callable

import anyio

from twolane import ServiceError


class _Build:
    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self.waiters = 0
        self.scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run(work))

    async def _run(self, work: Callable[[], Awaitable[None]]) -> ServiceError | None:
        with self.scope:
            try:
                await work()
            except ServiceError as error:
                return error
        return None


class SharedBuilds:
    def __init__(self) -> None:
        self._running: dict[str, _Build] = {}

    async def wait_for(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Joins the build of this name, or starts `work` as that build."""
        if name not in self._running:
            self._running[name] = _Build(work)
        build = self._running[name]
        build.waiters += 1
        try:
            await asyncio.wait([build.task])
        finally:
            build.waiters -= 1
            if not build.waiters:
                del self._running[name]
                build.scope.cancel()
                with anyio.CancelScope(shield=True):  # its clean-up has a deadline of its own
                    await asyncio.wait([build.task])
        if error := build.task.result():
            raise ServiceError(error.code, error.message) from error
