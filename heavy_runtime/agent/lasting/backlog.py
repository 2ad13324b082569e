"""A process's latest output, which any number of callers follow."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

_MOST_BYTES = 1 << 20
_BYTES_PER_PIECE = 64


class Backlog:
    def __init__(self) -> None:
        self.dropped_bytes = 0
        self._pieces: deque[tuple[int, bytes]] = deque()
        self._first = 0  # the number of the oldest piece
        self._bytes = 0
        self._places: dict[object, int] = {}  # of each follower
        self._ended = False
        self._changed = asyncio.Event()

    @property
    def is_followed(self) -> bool:
        return bool(self._places)

    async def add(self, kind: int, data: bytes) -> None:
        """Waits, as a full pipe would, rather than drop what a follower has yet to get."""
        self._pieces.append((kind, data))
        self._bytes += len(data) + _BYTES_PER_PIECE
        self._announce()
        while self._bytes > _MOST_BYTES:
            if self._first in self._places.values():
                await self._changed.wait()
                continue
            size = len(self._pieces.popleft()[1])
            self._first += 1
            self._bytes -= size + _BYTES_PER_PIECE
            self.dropped_bytes += size

    def end(self) -> None:
        self._ended = True
        self._announce()

    async def follow(
        self, first: Awaitable[None], send: Callable[[int, bytes], Awaitable[None]], *, replay: bool
    ) -> None:
        """To the end. Nothing is missed while `first` is awaited."""
        key = object()
        self._places[key] = self._first + (0 if replay else len(self._pieces))
        try:
            await first
            while True:
                if (index := self._places[key] - self._first) < len(self._pieces):
                    await send(*self._pieces[index])
                    self._places[key] += 1
                    self._announce()
                elif self._ended:
                    return
                else:
                    await self._changed.wait()
        finally:
            del self._places[key]
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
