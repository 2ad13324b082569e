"""Whether a worker's own lane can run jobs, and what the worker does while it cannot."""

import time
from contextlib import suppress

import anyio
from prometheus_client import generate_latest

from router.lane import Lane
from router.metrics import REGISTRY
from router.presence import REFRESH_S, Presence, Report
from twolane import Error, ServiceError

_RECOVERS_WITHIN_S = 60  # enough for a busy Docker to stop its containers and restart


class Fitness:
    def __init__(self, presence: Presence, lane: Lane, number: int) -> None:
        self.jobs = 0
        self._presence = presence
        self._lane = lane
        self._number = number
        self._problem: Error | None = None
        self._has_worked = False
        self._broke_at = self._mended_at = float("-inf")
        self._recovering = False

    @property
    def takes_jobs(self) -> bool:
        """A broken worker takes them only as the last resort, to say why they cannot run."""
        return not self._problem or self._presence.problem(self._lane.name) is not None

    async def report(self) -> None:
        """While it may yet recover it reports no problem, so that jobs wait rather than fail."""
        lane = self._lane
        self._note(await lane.problem())
        await self._presence.publish(
            Report(
                lane=lane.name,
                host=self._presence.host,
                number=self._number,
                problem=None if self._recovering else self._problem,
                jobs=self.jobs,
                capacity=lane.capacity,
                spares=lane.spares,
                counts=generate_latest(REGISTRY).decode(),
            )
        )

    async def keep_reporting(self) -> None:
        while True:
            await anyio.sleep(REFRESH_S / 4 if self._recovering else REFRESH_S)
            with suppress(ServiceError):
                await self.report()

    async def decline(self, declined_by: frozenset[str]) -> frozenset[str] | None:
        """For a job that could not start here: the hosts that it has tried, or None if all."""
        await self.report()
        if not (self._recovering or time.monotonic() - self._mended_at < REFRESH_S):
            declined_by |= {self._presence.host}
        reports = await self._presence.reports(self._lane.name)
        working = {each.host for each in reports if not each.problem}
        return declined_by if working - declined_by else None

    def _note(self, problem: Error | None) -> None:
        now = time.monotonic()
        if problem and not self._problem and self._has_worked:
            self._broke_at = now
        elif self._problem and not problem:
            self._mended_at = now
        self._problem = problem
        self._has_worked |= problem is None
        self._recovering = bool(problem) and now - self._broke_at < _RECOVERS_WITHIN_S
