"""The sandboxes, one sandbox, and what can be done with it."""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from starlette.responses import Response

from router.principal import Principal
from twolane import AuditEntry, Client, Sandbox, SandboxInfo, TwolaneError
from twolane._sandbox_types import SandboxMetric
from twolane_app.console.rendering import link
from twolane_app.console.visit import Visit, done

_COMMAND_S = 30
_MOST_EVENTS = 200


class _Row(Struct, frozen=True):
    principal: str
    info: SandboxInfo
    metrics: list[SandboxMetric]


class _Query(Struct, frozen=True):
    tab: Literal["terminal", "logs", "processes", "events"] = "terminal"


class _New(Struct, frozen=True):
    profile: str | None = None
    workspace: str = ""


class _Command(Struct, frozen=True):
    command: str = ""


async def listing(visit: Visit) -> Response:
    found = [
        (owner, info)
        for owner in visit.principals
        for info in await Client(visit.channel_of(owner)).sandboxes.list()
    ]
    rows = await asyncio.gather(*(_row(visit, owner, info) for owner, info in found))
    return visit.page("sandboxes", rows=sorted(rows, key=lambda row: -row.info.created_s))


async def detail(visit: Visit) -> Response:
    tab, sandbox = visit.query(_Query).tab, Sandbox(visit.channel_of(visit.owner), visit.path["id"])
    info = await sandbox.info()
    content: object = None
    if tab == "events":
        content = await _events_of(visit, info)
    elif tab == "logs" and info.state == "running":
        content = (await sandbox.logs()).decode(errors="replace")
    elif tab == "processes" and info.state == "running":
        content = await sandbox.processes()
    row = await _row(visit, visit.owner, info)
    return visit.page("sandbox", row=row, tab=tab, content=content, command_s=_COMMAND_S)


async def start(visit: Visit) -> Response:
    new = await visit.form(_New)
    sandbox = await visit.client.sandboxes.create(
        profile=new.profile, workspace=new.workspace.strip() or None, on_idle="pause"
    )
    return done(go=link("sandboxes", visit.viewer.name, sandbox.id))


async def pause(visit: Visit) -> Response:
    await (await _to_change(visit)).pause()
    return done("Paused.")


async def resume(visit: Visit) -> Response:
    return done((await (await _to_change(visit)).resume()).lost or "Resumed.")


async def stop(visit: Visit) -> Response:
    await (await _to_change(visit)).kill()
    return done("Stopped. Its files are in its workspace.", go=link("sandboxes"))


async def run_command(visit: Visit) -> Response:
    command = (await visit.form(_Command)).command
    result = await (await _to_change(visit)).run(command, timeout_s=_COMMAND_S)
    return visit.page("command", command=command, result=result, command_s=_COMMAND_S)


async def _to_change(visit: Visit) -> Sandbox:
    return (await visit.as_owner()).sandboxes.get(visit.path["id"])


async def _row(visit: Visit, owner: Principal, info: SandboxInfo) -> _Row:
    metrics: list[SandboxMetric] = []
    if info.state == "running":
        with suppress(TwolaneError):  # it may have just ended
            metrics = await Sandbox(visit.channel_of(owner), info.id).metrics()
    return _Row(owner.name, info, metrics)


async def _events_of(visit: Visit, info: SandboxInfo) -> list[AuditEntry]:
    entries = await visit.client.audit(
        principal=visit.owner.name, job=info.id, since_s=info.created_s - 1, limit=_MOST_EVENTS
    )
    return entries[::-1]
