"""Lets jobs through one at a time, taking principals in rotation.

Without it one turn of the event loop would start a flood's whole batch, and every step of another's
job would wait for such a turn.
"""

import asyncio
import time
from collections import deque

# A job takes about this many turns from the socket to its start. Left empty, they cost little.
_TURNS_WHEN_SHARED = 8
_SHARED_FOR_S = 60


class Turnstile:
    def __init__(self) -> None:
        self._lines: dict[str, deque[asyncio.Future[None]]] = {}
        self._turning = False
        self._latest: str | None = None
        self._shared_until = 0.0

    async def enter(self, principal: str) -> None:
        if self._latest not in (None, principal):
            self._shared_until = time.monotonic() + _SHARED_FOR_S
        self._latest = principal
        if not self._turning:
            self._turning = True
            self._turn_later()
            return
        turn: asyncio.Future[None] = asyncio.Future()
        self._lines.setdefault(principal, deque()).append(turn)
        await turn

    def _turn_later(self) -> None:
        turns = _TURNS_WHEN_SHARED if time.monotonic() < self._shared_until else 1
        asyncio.get_running_loop().call_soon(self._turn, turns)

    def _turn(self, turns_left: int) -> None:
        if turns_left > 1:
            asyncio.get_running_loop().call_soon(self._turn, turns_left - 1)
            return
        self._turning = bool(self._lines)
        if not self._turning:
            return
        principal = next(iter(self._lines))
        line = self._lines.pop(principal)
        if not (turn := line.popleft()).cancelled():
            turn.set_result(None)
        if line:
            self._lines[principal] = line
        self._turn_later()
