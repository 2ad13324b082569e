"""Chooses a job's first lane, from that job alone, without running it."""

from contextlib import aclosing

from msgspec import Struct

from router.lane import Program
from router.scanning.survey import survey
from router.station import Station
from router.terms import Terms
from twolane import Error, Status
from twolane._job import LaneName
from workspace.snapshot import Snapshot


class Choice(Struct, frozen=True):
    lane: LaneName
    reason: str  # a clause about the job
    stays_because: str | None = None  # a sentence, if it may not leave the edge
    need: str | None = None  # what it is bound to lack there

    async def obstacle(self, station: Station) -> tuple[Status, Error] | None:
        """Why the job cannot start at all."""
        if self.need:
            return Status.UNSUPPORTED, Error(
                "unsupported", f"The job {self.need}. {self.stays_because}"
            )
        if self.lane == station.lane.name or not station.presence.problem(self.lane):
            return None
        if problem := await station.presence.problem_now(self.lane):
            return Status.SETUP_FAILED, Error(
                problem.code, f"The job {self.reason}. {problem.message}"
            )
        return None


async def classify(terms: Terms, program: Program, snapshot: Snapshot, station: Station) -> Choice:
    job, need = terms.job, _declared_need(terms)
    if job.language == "wasm":
        return Choice("edge", "is a WASI command", "A wasm job stays at the edge.")
    if job.lane != "auto":
        fix = "It asked for the edge lane; set `lane` to `auto` to let it move to a container."
        return _named(job.lane, f"asks for the {job.lane} lane", fix, need)
    for number, rule in enumerate(station.rules, 1):
        if rule.applies_to(job, terms.key.name):
            if rule.lane == "auto":
                break
            fix = f"Rule {number} in twolane.toml keeps it at the edge."
            return _named(
                rule.lane, f"falls under rule {number}, for the {rule.lane} lane", fix, need
            )
    if station.lane.name == "heavy":
        return Choice("heavy", need or "found no edge lane running")
    # With no container to go to, the edge may as well try: the program may never get that far.
    if not need and not station.presence.problem("heavy"):
        # A job with a network may send what binds it to the edge, so for it a doubt is enough.
        gaps, only_sure = station.lane.gaps(job.language), not job.allow_hosts
        async with aclosing(
            survey(job.language, program, snapshot, gaps, only_sure=only_sure)
        ) as found:
            if sighting := await anext(found, None):
                need = sighting.need
    return Choice("heavy", need) if need else Choice("edge", "needs nothing that the edge lacks")


def _named(lane: LaneName, reason: str, fix: str, need: str | None) -> Choice:
    return Choice(lane, reason, fix, need) if lane == "edge" else Choice(lane, reason)


def _declared_need(terms: Terms) -> str | None:
    job, profile = terms.job, terms.profile
    needs = {
        "is a shell script": job.language == "shell",
        "names an image": job.image,
        "adds packages": job.packages,
        "has a start script": profile.start,
        "runs as root": profile.user == "root",
        "names an OCI runtime": profile.runtime,
    }
    return next((f"{need}, which needs a container" for need, has in needs.items() if has), None)
