"""The routes that describe sandboxes. None of them counts as activity."""

import math
from collections.abc import Callable, Container, Iterable
from datetime import datetime
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl, unquote

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from twolane._sandbox_types import SandboxInfo, SnapshotInfo
from twolane_app.e2b.descriptions import details, metric, state_of
from twolane_app.e2b.life_cycle import named_sandbox
from twolane_app.e2b.templates import source_of
from twolane_app.e2b.variables import sandbox_domain
from twolane_app.http.bodies import json_reply, query
from twolane_app.http.credentials import Caller

Listed = TypeVar("Listed", SandboxInfo, SnapshotInfo)


class _Paging(Struct, frozen=True, rename="camel"):
    limit: Annotated[int, Meta(ge=1)] = 100
    order: Literal["asc", "desc"] = "desc"
    next_token: str | None = None


class _Filter(Struct, frozen=True, rename="camel"):
    metadata: str = ""
    template: str | None = None
    started_after: datetime | None = None


class _Period(Struct, frozen=True):
    start: float = 0
    end: float = math.inf


async def describe(caller: Caller, request: Request) -> Response:
    info = await named_sandbox(caller, request).info()
    domain = sandbox_domain(request.headers.get("host", "localhost"))
    return json_reply(details(info) | {"domain": domain})


async def list_sandboxes(profiles: Container[str], caller: Caller, request: Request) -> Response:
    asked = query(request, _Filter)
    states = {it for each in request.query_params.getlist("state") for it in each.split(",")}
    source = source_of(asked.template, profiles) if asked.template else {}
    earliest_s = asked.started_after.timestamp() if asked.started_after else 0
    matching = (
        each
        for each in await caller.client.sandboxes.list(labels=_labels(asked))
        if (not states or state_of(each) in states)
        and each.created_s >= earliest_s
        and all(getattr(each, field) == name for field, name in source.items())
    )
    return page(matching, details, request)


async def list_running(caller: Caller, request: Request) -> Response:
    """The older route, which has no pages."""
    found = await caller.client.sandboxes.list(labels=_labels(query(request, _Filter)))
    return json_reply([details(each) for each in reversed(found) if each.state == "running"])


async def metrics(caller: Caller, request: Request) -> Response:
    sandbox, period = named_sandbox(caller, request), query(request, _Period)
    info, samples = await sandbox.info(), await sandbox.metrics()
    return json_reply(
        [metric(each, info) for each in samples if period.start <= int(each.time_s) <= period.end]
    )


def page(
    everything: Iterable[Listed], described: Callable[[Listed], object], request: Request
) -> Response:
    """The token is a place in the order, so what is made or ended meanwhile shifts nothing."""
    paging = query(request, _Paging)
    is_falling = paging.order == "desc"
    by_place = {f"{each.created_s:020.6f}-{each.id}": each for each in everything}
    places = sorted(by_place, reverse=is_falling)
    if last := paging.next_token:
        places = [each for each in places if (each < last if is_falling else each > last)]
    shown = places[: paging.limit]
    more = {"x-next-token": shown[-1]} if len(places) > len(shown) else {}
    return json_reply([described(by_place[each]) for each in shown], headers=more)


def _labels(asked: _Filter) -> dict[str, str]:
    pairs = parse_qsl(asked.metadata, keep_blank_values=True)
    return {unquote(name): unquote(value) for name, value in pairs}
