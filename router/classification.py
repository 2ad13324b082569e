"""Says before a job runs whether the edge is bound to fail it."""

import posixpath

from router.imports import imports_of
from router.lane import Lane, Program
from twolane import Job
from workspace.paths import parent_of
from workspace.snapshot import Snapshot


def declared_need(job: Job) -> str | None:
    """What the job's own fields ask for that only a container has, as a clause."""
    if job.language == "shell":
        return "is a shell script, which needs a container"
    if job.image is not None:
        return "names an image, which needs a container"
    return None


def imported_need(job: Job, program: Program, snapshot: Snapshot, edge: Lane) -> str | None:
    def is_own(name: str) -> bool:
        stem = posixpath.join(parent_of(program.path), name.partition(".")[0])
        return job.language == "python" and bool(
            snapshot.entry(f"{stem}.py") or snapshot.entry(stem)
        )

    def is_lacking(name: str) -> bool:
        return edge.lacks_module(job.language, name) and not is_own(name)

    lacking = imports_of(job.language, program.source, is_lacking)
    return f"imports {lacking[0][:100]}, which the edge lacks" if lacking else None
