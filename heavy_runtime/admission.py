"""Lets jobs into the engine in the order that they came, as far as its memory and CPUs go."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from heavy_runtime.engine import Machine, Resources
from twolane import Error, ServiceError

_USABLE_MEMORY = 0.9  # the rest is for the engine and the pool
# A job's CPUs are a ceiling that few jobs reach, and a shortage only slows them.
_CPU_OVERCOMMIT = 4
_SANDBOXES_SHARE = 0.8  # of the memory, so that idle sandboxes never keep all jobs out


class Place:
    def __init__(self, cpus: float, memory_bytes: int) -> None:
        self.cpus = cpus
        self.memory_bytes = memory_bytes
        self.admitted = anyio.Event()


class Admission:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._memory_bytes = int(machine.memory_bytes * _USABLE_MEMORY)
        self._waiting: deque[Place] = deque()
        self._inside: list[Place] = []
        self._reserved: dict[object, int] = {}

    def refusal(self, resources: Resources) -> Error | None:
        """Why no wait would be long enough."""
        if resources.memory_bytes <= self._memory_bytes:
            return None
        return Error(
            "exceeds_engine",
            f"The job's container needs {resources.memory_bytes >> 20} MB of memory, and Docker "
            f"has {self._memory_bytes >> 20} MB for all jobs. Lower `limits.memory_mb`, or give "
            "Docker more memory.",
        )

    def reserve(self, holder: object, memory_bytes: int, *, force: bool = False) -> None:
        """For a sandbox. It is refused rather than queued, as others may stay for hours."""
        free = int(self._memory_bytes * _SANDBOXES_SHARE) - sum(self._reserved.values())
        if memory_bytes > free and not force:
            raise ServiceError(
                "no_room",
                f"The sandbox needs {memory_bytes >> 20} MB of memory, and {len(self._reserved)} "
                f"others leave {max(free, 0) >> 20} MB. Kill some, or lower `limits.memory_mb`.",
            )
        self._reserved[holder] = memory_bytes

    def release(self, holder: object) -> None:
        self._reserved.pop(holder, None)
        self._admit()

    @contextmanager
    def place_for(self, resources: Resources) -> Iterator[Place]:
        place = Place(min(resources.cpus, self._machine.cpus), resources.memory_bytes)
        self._waiting.append(place)
        self._admit()
        try:
            yield place
        finally:
            (self._inside if place.admitted.is_set() else self._waiting).remove(place)
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._fits([*self._inside, self._waiting[0]]):
            self._inside.append(place := self._waiting.popleft())
            place.admitted.set()

    def _fits(self, places: list[Place]) -> bool:
        free = self._memory_bytes - sum(self._reserved.values())
        return len(places) == 1 or (
            sum(place.memory_bytes for place in places) <= free
            and sum(place.cpus for place in places) <= self._machine.cpus * _CPU_OVERCOMMIT
        )
