"""What has happened to a job so far."""

from msgspec import Struct
from msgspec.structs import replace

from router.lane import Outcome
from twolane._job import LaneName
from twolane._result import AttemptSummary, Usage


class Journey(Struct, frozen=True, kw_only=True):
    reason: str = ""
    attempts: list[AttemptSummary] = []
    usage: Usage = Usage()

    def because(self, reason: str) -> "Journey":
        return replace(self, reason=reason)

    def resumed(self, since_accepted_ms: float) -> "Journey":
        """All the time that no attempt accounts for was spent waiting."""
        waited_ms = round(max(since_accepted_ms - self.usage.wall_ms, 0), 3)
        return replace(self, usage=replace(self.usage, queue_ms=waited_ms))

    def followed_by(self, lane: LaneName, outcome: Outcome, verdict: str) -> "Journey":
        summary = AttemptSummary(lane=lane, outcome=verdict, cpu_ms=round(outcome.cpu_ms, 3))
        usage = Usage(
            queue_ms=self.usage.queue_ms,
            wall_ms=round(self.usage.wall_ms + outcome.wall_ms, 3),
            cpu_ms=round(self.usage.cpu_ms + outcome.cpu_ms, 3),
            peak_memory_bytes=outcome.peak_memory_bytes,
            container_ms=round(self.usage.container_ms + outcome.container_ms, 3),
        )
        return replace(self, attempts=[*self.attempts, summary], usage=usage)


class Handover(Struct, frozen=True):
    """The heavy queue's pointer to a job."""

    sequence: int
    journey: Journey
    start_by_s: float | None = None
    passes: int = 0  # how often a host that could not start it has put it back
    declined_by: frozenset[str] = frozenset()
