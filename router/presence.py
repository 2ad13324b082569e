"""Which lanes have workers, on any host, and whether they can run jobs."""

import time
from contextlib import suppress

import anyio
import msgspec

from router.lane import Lane
from twolane import Error, ServiceError
from twolane._job import LaneName
from workspace.stream import Stream

_SUBJECT = "_twolane.v1.lane"
_REFRESH_S = 4
_decode = msgspec.json.Decoder(Error | None).decode


class Presence:
    def __init__(self, stream: Stream, host: str) -> None:
        self._stream = stream
        self._host = host
        self._problems: dict[LaneName, Error | None] = {}
        self._missed_at: dict[LaneName, float | None] = {}  # of each lane that has ever worked

    def problem(self, lane: LaneName) -> Error | None:
        """As of a few seconds ago."""
        return self._problems[lane]

    async def problem_now(self, lane: LaneName) -> Error | None:
        problem: Error | None = Error(
            "no_lane", f"No {lane} lane is running. Start one with `twolane up --lanes edge,heavy`."
        )
        sequence = 1
        while problem and (
            report := await self._stream.first_from(sequence, f"{_SUBJECT}.{lane}.*")
        ):
            problem, sequence = _decode(report.data), report.seq + 1
        if problem is None:
            self._missed_at[lane] = None
        elif sequence == 1 and time.monotonic() < self._excused_until(lane):
            problem = None
        self._problems[lane] = problem
        return problem

    async def has_host(self, lane: LaneName, host: str) -> bool:
        return await self._stream.last(f"{_SUBJECT}.{lane}.{host}") is not None

    def _excused_until(self, lane: LaneName) -> float:
        """After a pause, as when a laptop sleeps, every report has lapsed until it is renewed."""
        if lane not in self._missed_at:
            return 0
        self._missed_at[lane] = missed_at = self._missed_at[lane] or time.monotonic()
        return missed_at + 2 * _REFRESH_S

    async def refresh(self, own: Lane) -> None:
        problem = msgspec.json.encode(await own.problem())
        await self._stream.append(f"{_SUBJECT}.{own.name}.{self._host}", problem)
        await self.problem_now("edge")
        await self.problem_now("heavy")

    async def keep_fresh(self, own: Lane) -> None:
        while True:
            await anyio.sleep(_REFRESH_S)
            with suppress(ServiceError):
                await self.refresh(own)

    async def withdraw(self) -> None:
        """For when all of this host's workers have stopped. One that crashed is soon back."""
        await self._stream.purge(subject=f"{_SUBJECT}.*.{self._host}")
