"""Says before a job runs whether the edge is bound to fail it."""

import posixpath

from router.imports import imports_of
from router.lane import Lane, Program
from router.profiles import Profile
from twolane import Job
from workspace.paths import parent_of
from workspace.snapshot import Snapshot


def declared_need(job: Job, profile: Profile) -> str | None:
    """What the job and its profile ask for that only a container has, as a clause."""
    needs = {
        "is a shell script": job.language == "shell",
        "names an image": job.image,
        "adds packages": job.packages,
        "has a start script": profile.start,
        "runs as root": profile.user == "root",
        "names an OCI runtime": profile.runtime,
    }
    # A module brings all that it needs, so a profile's container is nothing to it.
    found = (need for need, present in needs.items() if present and job.language != "wasm")
    return next((f"{need}, which needs a container" for need in found), None)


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
