"""How the service is doing."""

from typing import Literal

from msgspec import Struct
from starlette.responses import Response

from router.activity import SLICES, activity_of
from router.presence import Presence
from router.queues import queues_of
from twolane_app.console.visit import Visit

_SPANS = {"5m": ("5 minutes", 300), "1h": ("hour", 3600), "24h": ("24 hours", 86400)}


class _Query(Struct, frozen=True):
    span: Literal["5m", "1h", "24h"] = "5m"


async def page(visit: Visit) -> Response:
    span, presence = visit.query(_Query).span, Presence(visit.storage.presence, "")
    span_s = _SPANS[span][1]
    activity = await activity_of(visit.storage.job_index, visit.principals, span_s, within_s=0.5)
    totals = [sum(each.by_slice.get(n, 0) for each in activity.lanes) for n in range(SLICES)]
    return visit.page(
        "overview",
        span=span,
        spans=_SPANS,
        activity=activity,
        totals=totals,
        slice_s=span_s / SLICES,
        queues=[queue for each in visit.principals for queue in await queues_of(each)],
        problems={lane: await presence.problem_now(lane) for lane in ("edge", "heavy")},
        workers=await presence.reports() if visit.is_admin else None,
    )
