"""Builds results."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from router.budgets import excess, excess_error
from router.lane import Attempt, Outcome
from router.tickets import Tickets
from router.transcript import Transcript
from twolane import Error, Job, Result, Status
from twolane._job import LaneName
from twolane._result import AttemptSummary, Route, Usage

CANCELLED = Error("cancelled", "The job was cancelled.")
_MAX_MESSAGE_CHARACTERS = 4000


class Journey(Struct, kw_only=True):
    """What has happened to a job so far. It travels with the job to the heavy queue."""

    reason: str = ""
    attempts: list[AttemptSummary] = []
    usage: Usage = Usage()

    def add(self, lane: LaneName, outcome: Outcome, verdict: str) -> None:
        self.attempts.append(
            AttemptSummary(lane=lane, outcome=verdict, cpu_ms=round(outcome.cpu_ms, 3))
        )
        self.usage = Usage(
            queue_ms=self.usage.queue_ms,
            wall_ms=round(self.usage.wall_ms + outcome.wall_ms, 3),
            cpu_ms=round(self.usage.cpu_ms + outcome.cpu_ms, 3),
            peak_memory_bytes=outcome.peak_memory_bytes,
            container_ms=round(self.usage.container_ms + outcome.container_ms, 3),
        )

    def followed_by(self, lane: LaneName, outcome: Outcome, verdict: str) -> "Journey":
        journey = replace(self, attempts=list(self.attempts))
        journey.add(lane, outcome, verdict)
        return journey


def bare_result(
    job_id: str,
    status: Status,
    error: Error | None,
    job: Job | None = None,
    journey: Journey | None = None,
) -> Result:
    """A result with nothing from a program in it."""
    journey = journey or Journey()
    return Result(
        id=job_id,
        status=status,
        exit_code=None,
        stdout="",
        stderr="",
        value=None,
        error=error and Error(error.code, error.message[:_MAX_MESSAGE_CHARACTERS]),
        lane=None,
        route=Route(reason=journey.reason, attempts=journey.attempts),
        base_version=None,
        commit=None,
        usage=journey.usage,
        labels=job.labels if job else {},
    )


async def output_fields(
    transcript: Transcript, attachments: Tickets, principal: str
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, recording in transcript.streams.items():
        excerpt = recording.excerpt()
        fields |= {name: excerpt.text, f"{name}_base64": excerpt.base64}
        if excerpt.dropped_bytes:
            kept = await attachments.blobs.write(recording.chunks())
            fields[f"{name}_dropped_bytes"] = excerpt.dropped_bytes
            fields[f"{name}_blob"] = attachments.issue(principal, kept)
    return fields


def error_of(outcome: Outcome, attempt: Attempt, lane: LaneName, no_move: str) -> Error | None:
    """`no_move` is a sentence on why the job stayed where it could not run."""
    if outcome.error:
        return outcome.error
    if outcome.status is Status.CANCELLED:
        return CANCELLED
    if outcome.need:
        return unsupported(outcome.need, no_move)
    if excess(outcome.status, attempt.budget):
        return excess_error(outcome.status, attempt.budget, lane)
    return None


def unsupported(need: str, no_move: str) -> Error:
    return Error("unsupported", f"The job {need}. {no_move}")


def conflict(paths: list[str], why_final: str) -> Error:
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return Error(
        "conflict",
        f"Another commit changed {', '.join(map(repr, paths[:5]))}{more} while this job ran, so "
        f"its changes were set aside. It was not run again because {why_final}.",
    )
