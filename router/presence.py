"""Which lanes have workers, on any host, and whether they can run jobs."""

import time

import msgspec
from msgspec import Struct

from twolane import Error
from twolane._job import LaneName
from workspace.stream import Stream

REFRESH_S = 4
_SUBJECT = "_twolane.v1.lane"


class Report(Struct, frozen=True, kw_only=True):
    """What a worker says of itself every few seconds. It lapses unless it is renewed."""

    lane: LaneName
    host: str
    number: int  # among the host's workers of this lane
    problem: Error | None
    jobs: int  # in its hands
    capacity: int
    spares: int  # containers that wait for a job
    counts: str  # in Prometheus's text format


_decode = msgspec.json.Decoder(Report).decode


class Presence:
    def __init__(self, stream: Stream, host: str) -> None:
        self.host = host
        self._stream = stream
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
            report := await self._stream.first_from(sequence, f"{_SUBJECT}.{lane}.>")
        ):
            problem, sequence = _decode(report.data).problem, report.seq + 1
        if problem is None:
            self._missed_at[lane] = None
        elif sequence == 1 and time.monotonic() < self._excused_until(lane):
            problem = None
        self._problems[lane] = problem
        return problem

    async def has_host(self, lane: LaneName, host: str) -> bool:
        return await self._stream.last(f"{_SUBJECT}.{lane}.{host}.*") is not None

    async def reports(self, lane: LaneName | None = None) -> list[Report]:
        stored = self._stream.scan(f"{_SUBJECT}.{lane or '*'}.>")
        newest = {each.subject: _decode(each.data) async for each in stored}
        return sorted(newest.values(), key=lambda each: (each.host, each.lane, each.number))

    async def publish(self, report: Report) -> None:
        subject = f"{_SUBJECT}.{report.lane}.{report.host}.{report.number}"
        await self._stream.append(subject, msgspec.json.encode(report))
        await self.problem_now("edge")
        await self.problem_now("heavy")

    async def withdraw(self) -> None:
        """For when all of this host's workers have stopped. One that crashed is soon back."""
        await self._stream.purge(subject=f"{_SUBJECT}.*.{self.host}.*")

    def _excused_until(self, lane: LaneName) -> float:
        """After a pause, as when a laptop sleeps, every report has lapsed until it is renewed."""
        if lane not in self._missed_at:
            return 0
        self._missed_at[lane] = missed_at = self._missed_at[lane] or time.monotonic()
        return missed_at + 2 * REFRESH_S
