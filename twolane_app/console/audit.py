"""The audit log."""

import time
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from router.audit import EVENTS
from twolane_app.console.visit import Visit

_MOST_ENTRIES = 300
_SPANS = {1: "hour", 24: "24 hours", 168: "7 days", 720: "30 days", 8760: "year"}


class _Query(Struct, frozen=True):
    principal: str | None = None
    workspace: str | None = None
    event: str | None = None
    hours: Annotated[int, Meta(ge=1, le=10**6)] = 24


async def page(visit: Visit) -> Response:
    asked = visit.query(_Query)
    entries = await visit.client.audit(
        principal=asked.principal,
        workspace=asked.workspace,
        event=asked.event,
        since_s=time.time() - asked.hours * 3600,
        limit=_MOST_ENTRIES,
    )
    return visit.page(
        "audit",
        asked=asked,
        entries=entries[::-1],
        is_cut=len(entries) == _MOST_ENTRIES,
        events=EVENTS,
        spans=_SPANS,
    )
