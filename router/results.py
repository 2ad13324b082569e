"""Builds results."""

from typing import Any

from router.journey import Journey
from router.tickets import Tickets
from router.transcript import Transcript
from twolane import Error, Job, Result, Status
from twolane._result import Route

CANCELLED = Error("cancelled", "The job was cancelled.")
_MAX_MESSAGE_CHARACTERS = 4000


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
        artifacts=[],
        workspace=job.workspace if job else None,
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


def waited_too_long(queue_s: float | None) -> Error:
    return Error(
        "queue_timeout",
        f"The job did not start within {queue_s or 0:g} s. Raise `limits.queue_s`, or add workers.",
    )


def conflict(paths: list[str], why_final: str) -> Error:
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return Error(
        "conflict",
        f"Another commit changed {', '.join(map(repr, paths[:5]))}{more} while this job ran, so "
        f"its changes were set aside for `twolane ws apply`. It was not run again because "
        f"{why_final}.",
    )


def workspace_deleted(name: str) -> Error:
    return Error(
        "conflict",
        f"The workspace {name} was deleted while this job ran, so its changes were set aside for "
        "`twolane ws apply`.",
    )
