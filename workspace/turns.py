"""Lets jobs that clashed take turns, so that a slow one is not beaten for ever by fast ones.

The queue is kept in the log, where every writer sees it at no extra cost. It is a courtesy and no
more: commits are safe without it, so a lapsed lease or a wrong clock costs only a rerun.
"""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from workspace.log import Log
from workspace.record import Edit, Turn
from workspace.stream import Taken

_LEASE_S = 5.0
_MAX_PATHS = 100  # a longer list is replaced by the whole workspace
_EVERYTHING = ""


class Turns:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._contender = anyio.Lock()  # this process's jobs queue here, and one of them in the log

    def reserved_from(self, key: str, edits: list[Edit]) -> list[str]:
        """The paths among these edits on which it is another job's turn."""
        holder = self._holder()
        if holder is None or holder == key:
            return []
        reserved = set(self._log.turns[holder].paths)
        return [edit.path for edit in edits if _EVERYTHING in reserved or edit.path in reserved]

    @asynccontextmanager
    async def take(self, key: str, paths: list[str]) -> AsyncIterator[None]:
        paths = paths if len(paths) <= _MAX_PATHS else [_EVERYTHING]
        async with self._contender, anyio.create_task_group() as tasks:
            try:
                await self._write(key, paths, _LEASE_S)
                tasks.start_soon(self._renew, key, paths)
                await self._wait_for(key)
                yield
            finally:
                tasks.cancel_scope.cancel()
                if key in self._log.turns:  # its ending would have removed it
                    with anyio.move_on_after(1, shield=True):
                        await self._write(key, [], None)

    def _holder(self) -> str | None:
        now = time.time()
        return next((key for key, turn in self._log.turns.items() if turn.until_s > now), None)

    async def _wait_for(self, key: str) -> None:
        delay_s = 0.001
        while key in self._log.turns and self._holder() != key:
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
