"""The edge lane."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping

from edge_runtime.changes import collect_changes
from edge_runtime.endings import Stop, Trap, exits, lacks
from edge_runtime.machine import MAX_INSTANCES
from edge_runtime.process import Process
from router.lane import OUTGROWN, Attempt, Gaps, Outcome
from twolane import Error
from twolane._job import LaneName, Language
from workspace.entry import Changes

_MAX_COMPUTING = 32
_MAX_OWN_BYTES = 1 << 30
_WEIGH_EVERY_S = 0.02


class Guest(Gaps, ABC):
    """What runs the programs of one language."""

    @abstractmethod
    async def run(self, process: Process) -> None:
        """Start the process's instance and run its program. Returning means exit code 0."""


class EdgeLane:
    name: LaneName = "edge"
    spares = 0  # an instance takes less time to make than to keep

    def __init__(self, guests: Mapping[Language, Guest]) -> None:
        self._guests = guests
        self._processes: set[Process] = set()
        self._strained = False
        self._weighed_at = 0.0

    @property
    def capacity(self) -> int:
        """Waiting is cheap. But while many jobs compute or hold memory, more had better queue."""
        if (now := time.monotonic()) - self._weighed_at > _WEIGH_EVERY_S:
            self._weighed_at = now
            self._strained = (
                sum(each.computing for each in self._processes) >= _MAX_COMPUTING
                or sum(each.own_bytes for each in self._processes) >= _MAX_OWN_BYTES
            )
        return len(self._processes) if self._strained else MAX_INSTANCES

    async def problem(self) -> Error | None:
        return None

    def gaps(self, language: Language) -> Gaps:
        return self._guests.get(language) or Gaps()

    async def run(self, attempt: Attempt) -> Outcome:
        process = Process(attempt)
        ending = await self._run_to_its_end(process)
        wall_s = time.monotonic() - process.started_at
        dropped = attempt.on_trial and ending.status in OUTGROWN and not attempt.cancelled.done()
        try:
            changes = await _changes_of(process) if attempt.keeps_changes and not dropped else {}
        except Stop as stop:
            ending, changes = stop, {}
        finally:
            process.files.close()
        return Outcome(
            status=ending.status,
            exit_code=ending.exit_code,
            need=ending.need,
            error=ending.error,
            value=process.value,
            changes=changes,
            reads=process.files.reads,
            wall_ms=wall_s * 1000,
            cpu_ms=process.cpu_s * 1000,
            peak_memory_bytes=process.peak_memory_bytes,
        )

    async def _run_to_its_end(self, process: Process) -> Stop:
        self._processes.add(process)
        try:
            await self._guests[process.attempt.job.language].run(process)
        except Stop as stop:
            return stop.with_traceback(None)
        except Trap as trap:
            if trap.out_of_stack:
                return lacks("recurses deeper than the edge's stack allows")
            return lacks("does something that the edge's interpreter cannot")
        finally:
            self._processes.remove(process)
            process.close()
            await process.disconnect()
        return exits(0)


async def _changes_of(process: Process) -> Changes:
    attempt, changes = process.attempt, await collect_changes(process.files)
    if attempt.on_trial and attempt.updates_cache:
        for path, fate in attempt.persistence.sift(changes, attempt.snapshot.base)[1].items():
            if fate == "cached":
                raise lacks(f"writes {path}, which only a container can cache")
    return changes
