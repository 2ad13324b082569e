"""Snapshots, and forks, which are sandboxes made from a snapshot."""

from typing import Annotated

import anyio
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from twolane import Limits, TwolaneError
from twolane._sandbox_types import SnapshotInfo
from twolane_app.e2b.descriptions import connection
from twolane_app.e2b.errors import error_body
from twolane_app.e2b.life_cycle import named_sandbox
from twolane_app.e2b.listing import page
from twolane_app.e2b.settings import Timeout, span
from twolane_app.http.bodies import json_body, json_reply
from twolane_app.http.credentials import Caller


class _NewSnapshot(Struct, frozen=True):
    name: str | None = None


class _Fork(Struct, frozen=True):
    count: Annotated[int, Meta(ge=1, le=100)] = 1
    timeout: Timeout | None = None


async def create(caller: Caller, request: Request) -> Response:
    asked = await json_body(request, _NewSnapshot)
    return json_reply(_described(await named_sandbox(caller, request).snapshot(asked.name)), 201)


async def list_snapshots(caller: Caller, request: Request) -> Response:
    sandbox, name = request.query_params.get("sandboxID"), request.query_params.get("name")
    matching = (
        each
        for each in await caller.client.sandboxes.snapshots()
        if sandbox in (None, each.sandbox) and name in (None, each.name, each.id)
    )
    return page(matching, _described, request)


async def delete(caller: Caller, request: Request) -> Response:
    await caller.client.sandboxes.delete_snapshot(request.path_params["id"])
    return Response(status_code=204)


async def fork(caller: Caller, request: Request) -> Response:
    sandboxes, parent = caller.client.sandboxes, named_sandbox(caller, request)
    asked, info = await json_body(request, _Fork), await parent.info()
    snapshot = await parent.snapshot()
    outcomes: list[object] = []

    async def start_one() -> None:
        try:
            child = await sandboxes.create(
                snapshot=snapshot.id,
                profile=info.profile,
                labels={name: it for name, it in info.labels.items() if name != "workspace"},
                allow_hosts=info.allow_hosts,
                limits=Limits(cpus=info.cpus, memory_mb=info.memory_mb),
                idle_s=span(asked.timeout),
                on_idle=info.on_idle,
                auto_resume=info.auto_resume,
                keep_paused_s=info.keep_paused_s,
            )
            outcomes.append({"sandbox": connection(await child.info(), caller, request)})
        except TwolaneError as error:
            outcomes.append({"error": error_body(error)})

    async with anyio.create_task_group() as starting:
        for _ in range(asked.count):
            starting.start_soon(start_one)
    await sandboxes.delete_snapshot(snapshot.id)
    return json_reply(outcomes, 201)


def _described(snapshot: SnapshotInfo) -> object:
    return {"snapshotID": snapshot.id, "names": [snapshot.name] if snapshot.name else []}
