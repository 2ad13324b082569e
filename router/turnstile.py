"""Lets one job through for each turn of the event loop, taking principals in rotation.

Without it a turn would start a flood's whole batch, and every step of another's job would wait for
such a turn.
"""

import asyncio
from collections import deque


class Turnstile:
    def __init__(self) -> None:
        self._lines: dict[str, deque[asyncio.Future[None]]] = {}
        self._turning = False

    async def enter(self, principal: str) -> None:
        if not self._turning:
            self._turning = True
            asyncio.get_running_loop().call_soon(self._turn)
            return
        turn: asyncio.Future[None] = asyncio.Future()
        self._lines.setdefault(principal, deque()).append(turn)
        await turn

    def _turn(self) -> None:
        self._turning = bool(self._lines)
        if not self._turning:
            return
        principal = next(iter(self._lines))
        line = self._lines.pop(principal)
        if not (turn := line.popleft()).cancelled():
            turn.set_result(None)
        if line:
            self._lines[principal] = line
        asyncio.get_running_loop().call_soon(self._turn)
