"""Lets jobs that clashed take turns, so that a slow one is not beaten for ever by fast ones.

The queue is kept in the log, where every writer sees it at no extra cost. It is a courtesy and no
more: commits are safe without it, so a lapsed lease or a wrong clock costs only a rerun.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import anyio

from workspace.log import Log
from workspace.record import Turn
from workspace.stream import Taken

_LEASE_S = 5.0
_LONGEST_TURN_S = 20
_MAX_PATHS = 100  # a longer list is replaced by the whole workspace
_EVERYTHING = ""


class Turns:
    def __init__(self, log: Log) -> None:
        self._log = log
        # This process's jobs queue here by what they clashed on, and one of each in the log.
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def reserved_from(self, key: str, paths: Iterable[str]) -> list[str]:
        """Those of these paths for which another job is ahead in the queue."""
        reserved: set[str] = set()
        now = time.time()
        for holder, turn in self._log.turns.items():
            if holder == key:
                break
            reserved.update(turn.paths if turn.until_s > now else ())
        if not reserved or _EVERYTHING in reserved:
            return list(paths) if reserved else []
        return [path for path in paths if path in reserved or path == _EVERYTHING]

    @asynccontextmanager
    async def queue(self, key: str, paths: list[str]) -> AsyncIterator[asyncio.Future[None]]:
        """Gives a future that is done when the turn has come. The contested path goes first."""
        arrival: asyncio.Future[None] = asyncio.Future()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._stand_in_line, key, paths, arrival)
            yield arrival
            tasks.cancel_scope.cancel()

    async def _stand_in_line(
        self, key: str, paths: list[str], arrival: asyncio.Future[None]
    ) -> None:
        async with self._queues.setdefault(paths[0], asyncio.Lock()):
            paths = paths if len(paths) <= _MAX_PATHS else [_EVERYTHING]
            try:
                await self._write(key, paths, _LEASE_S)
                async with anyio.create_task_group() as renewal:
                    renewal.start_soon(self._renew, key, paths)
                    await self._wait_for(key, paths)
                    arrival.set_result(None)
                    renewal.cancel_scope.deadline = anyio.current_time() + _LONGEST_TURN_S
            finally:
                if key in self._log.turns:  # its ending would have removed it
                    with anyio.move_on_after(1, shield=True):
                        await self._write(key, [], None)

    async def _wait_for(self, key: str, paths: list[str]) -> None:
        delay_s = 0.001
        while key in self._log.turns and self.reserved_from(key, paths):
            await anyio.sleep(delay_s)
            delay_s = min(delay_s * 1.5, 0.02)
            await self._log.refresh()

    async def _renew(self, key: str, paths: list[str]) -> None:
        while True:
            await anyio.sleep(_LEASE_S / 3)
            await self._write(key, paths, _LEASE_S)

    async def _write(self, key: str, paths: list[str], lease_s: float | None) -> None:
        async with self._log.lock:
            while True:
                turn = Turn(paths, time.time() + lease_s if lease_s else 0)
                try:
                    await self._log.append(key, [], turn=turn)
                    return
                except Taken:
                    await self._log.catch_up()
