"""Whether a worker's own lane can run jobs, and what the worker does while it cannot."""

import time
from contextlib import suppress

import anyio
from prometheus_client import generate_latest

from router.lane import Lane
from router.metrics import REGISTRY
from router.presence import REFRESH_S, Presence, Report
from twolane import Error, ServiceError

_RECOVERS_WITHIN_S = 30  # enough for Docker to restart


class Fitness:
    def __init__(self, presence: Presence, lane: Lane, number: int) -> None:
        self.jobs = 0
        self._presence = presence
        self._lane = lane
        self._number = number
        self._problem: Error | None = None
        self._worked_at = float("-inf")
        self._recovering = False

    @property
    def takes_jobs(self) -> bool:
        """A broken worker takes them only as the last resort, to say why they cannot run."""
        return not self._problem or self._presence.problem(self._lane.name) is not None

    async def report(self) -> None:
        """While it may yet recover it reports no problem, so that jobs wait rather than fail."""
        lane = self._lane
        self._problem = await lane.problem()
        if not self._problem:
            self._worked_at = time.monotonic()
        down_s = time.monotonic() - self._worked_at
        self._recovering = bool(self._problem) and down_s < _RECOVERS_WITHIN_S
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
        if not self._recovering:
            declined_by |= {self._presence.host}
        reports = await self._presence.reports(self._lane.name)
        working = {each.host for each in reports if not each.problem}
        return declined_by if working - declined_by else None
