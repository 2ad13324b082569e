"""Bounds how many jobs a worker runs at once, and lets a suspect job run alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Seats:
    def __init__(self, count: int) -> None:
        self._count = count
        self._free = anyio.Semaphore(count, fast_acquire=True)
        self._gathering = anyio.Lock()
        self.wanted_alone = 0

    def one(self) -> anyio.Semaphore:
        return self._free

    @asynccontextmanager
    async def all(self) -> AsyncIterator[None]:
        taken = 0
        self.wanted_alone += 1
        try:
            async with self._gathering:  # two jobs that each held some would wait for ever
                while taken < self._count:
                    await self._free.acquire()
                    taken += 1
            yield
        finally:
            self.wanted_alone -= 1
            for _ in range(taken):
                self._free.release()
