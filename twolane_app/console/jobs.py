"""The history of jobs, one job, and what can be done with it."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace
from starlette.responses import Response

from router.job_desk import JobDesk
from router.job_search import EVERYONE, STATUSES, JobSearch
from twolane import Artifact, Job, RequestError, Result, Status
from twolane._channel import Channel
from twolane._messages import HistoryRequest
from twolane_app.console.changes import changes_of
from twolane_app.console.rendering import MOST_PICTURE_BYTES, PICTURE_TYPES, link, picture
from twolane_app.console.visit import Visit, done

_MOST_PICTURES = 12


class _Trial(Struct, frozen=True):
    language: str
    code: str = ""
    lane: Literal["auto", "edge", "heavy"] = "auto"
    workspace: str = ""
    profile: str | None = None


async def history(visit: Visit) -> Response:
    asked = visit.query(HistoryRequest)
    search = JobSearch(
        visit.storage, visit.viewer, replace(asked, principal=asked.principal or EVERYONE)
    )
    found = await search.run(within_s=1)
    filters = {name: it for name, it in asdict(asked).items() if name not in ("before_s", "limit")}
    return visit.page(
        "jobs",
        asked=asked,
        filters=filters,
        jobs=found,
        unsearched=search.unsearched,
        statuses=STATUSES,
    )


async def detail(visit: Visit) -> Response:
    desk, job_id = JobDesk(visit.storage, visit.owner), visit.path["id"]
    accepted = await desk.require(job_id)
    job, standing = await desk.job_of(accepted), await desk.status(job_id, b"")
    values = {"accepted": accepted, "job": job, "settings": _settings_of(job)}
    if not isinstance(standing, bytes):
        output = {name: await desk.output_so_far(accepted, name) for name in ("stdout", "stderr")}
        return visit.page("job", **values, status=standing.status, output=output, result=None)
    result, channel = msgspec.json.decode(standing, type=Result), visit.channel_of(visit.owner)
    commit, shown = result.commit, [it for it in result.artifacts if it.media_type in PICTURE_TYPES]
    return visit.page(
        "job",
        **values,
        status=result.status,
        output={"stdout": result.stdout, "stderr": result.stderr},
        result=result,
        changes=commit and await changes_of(visit, commit.workspace, None, commit.version),
        pictures={each.path: await _picture_of(each, channel) for each in shown[:_MOST_PICTURES]},
    )


async def try_job(visit: Visit) -> Response:
    trial = await visit.form(_Trial)
    job = asdict(trial) | {"workspace": trial.workspace.strip() or None}
    await visit.client.explain(job)  # so that a mistake is named while the form is still there
    return done(go=link("jobs", visit.viewer.name, await visit.client.submit(job)))


async def cancel(visit: Visit) -> Response:
    result = await (await visit.as_owner()).cancel(visit.path["id"])
    return done("Cancelled." if result.status is Status.CANCELLED else "It had already ended.")


async def run_again(visit: Visit) -> Response:
    desk = JobDesk(visit.storage, visit.owner)
    if not (job := await desk.job_of(await desk.require(visit.path["id"]))):
        raise RequestError("invalid_job", "The job is malformed. Mend it, and send it anew.")
    job_id = await (await visit.as_owner()).submit(job, id=None)
    return done(go=link("jobs", visit.owner.name, job_id))


def _settings_of(job: Job | None) -> dict[str, object]:
    """Those that the page does not show in a place of their own."""
    given = msgspec.to_builtins(job) if job else {}
    shown = ("id", "language", "code", "workspace", "labels")
    return {name: value for name, value in given.items() if name not in shown}


async def _picture_of(artifact: Artifact, channel: Channel) -> str | None:
    if artifact.size > MOST_PICTURE_BYTES:
        return None
    data = await channel.read(artifact.blob) if artifact.blob else artifact.data
    return picture(data)
