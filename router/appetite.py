"""How many more of a principal's jobs a worker should take."""

import math
from collections import Counter

from msgspec import Struct

from router.lane import Lane
from router.principal import Principal

_PACED_AHEAD_S = 0.25


class _Shares(Struct, frozen=True):
    window: int  # jobs asked for at a time
    reserve: int  # seats that no flood may fill
    floor: int  # jobs that each principal may have here, however busy the worker is


# A heavy job is long, so one taken ahead would wait here while another host is idle.
_SHARES = {"edge": _Shares(window=16, reserve=64, floor=4), "heavy": _Shares(1, 0, 0)}


class Appetite:
    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._shares = _SHARES[lane.name]
        self.window = self._shares.window
        self._total = 0
        self._held = Counter[str]()
        self._waiting = Counter[str]()

    @property
    def is_short_of_room(self) -> bool:
        """Whether one principal's ending may make room for another."""
        return self._shared_room() <= self.window

    def room_for(self, principal: Principal) -> int:
        waiting = self._waiting[principal.name]
        if waiting > self.window // 2:
            return 0
        room = max(self._shared_room(), self._shares.floor - self._held[principal.name])
        if rate := principal.key.quota.rate:
            return min(room, math.ceil(rate * _PACED_AHEAD_S) - waiting)
        return room

    def note_taken(self, principal: Principal) -> None:
        self._total += 1
        self._held[principal.name] += 1
        self._waiting[principal.name] += 1

    def note_started(self, principal: Principal) -> None:
        self._waiting[principal.name] -= 1

    def note_gone(self, principal: Principal, *, started: bool) -> None:
        self._total -= 1
        self._held[principal.name] -= 1
        self._waiting[principal.name] -= not started

    def _shared_room(self) -> int:
        return self._lane.capacity - self._shares.reserve - self._total
