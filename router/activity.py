"""Sums up the jobs that ended lately."""

import time

import anyio
import msgspec
from msgspec import Struct

from router.job_index import JobIndex
from router.principal import Principal

SLICES = 60
_NOW_S = 5  # over which the present rate is taken
_RECENT = """FROM results INDEXED BY results_in_order
             WHERE principal IN (SELECT value FROM json_each(?)) AND time_s >= ?"""


class LaneActivity(Struct, frozen=True):
    lane: str | None  # None for jobs that never ran
    jobs: int
    unsuccessful: int
    cpu_ms: float
    container_ms: float
    p50_ms: float
    p95_ms: float
    by_slice: dict[int, int]


class Activity(Struct, frozen=True):
    jobs_per_s: float
    lanes: list[LaneActivity]
    is_whole: bool  # or else there was no time to read the older jobs


async def activity_of(
    index: JobIndex, principals: list[Principal], span_s: float, within_s: float
) -> Activity:
    now_s, names = time.time(), msgspec.json.encode([each.name for each in principals]).decode()
    slice_s, deadline = span_s / SLICES, anyio.current_time() + within_s
    start_s = (now_s // slice_s + 1) * slice_s - span_s  # so that slices stay put as time passes
    await index.look(principals)
    while not (is_whole := await index.whole_since_s(principals, ("results",)) <= start_s):
        if anyio.current_time() > deadline:
            break
        await index.read_on(principals, ("results",))

    async def latency_ms(lane: str | None, rank: float) -> float:
        query = f"SELECT latency_ms {_RECENT} AND lane IS ? ORDER BY latency_ms LIMIT 1 OFFSET ?"
        found = await index.rows(query, names, start_s, lane, int(rank))
        return float(found[0][0]) if found else 0

    async def by_slice(lane: str | None) -> dict[int, int]:
        query = f"SELECT cast((time_s - ?) / ? AS INT), count(*) {_RECENT} AND lane IS ? GROUP BY 1"
        return dict(await index.rows(query, start_s, slice_s, names, start_s, lane))

    totals = "count(*), sum(status != 'succeeded'), sum(cpu_ms), sum(container_ms)"
    lanes = [
        LaneActivity(
            lane,
            jobs,
            unsuccessful,
            cpu_ms,
            container_ms,
            p50_ms=await latency_ms(lane, jobs * 0.5),
            p95_ms=await latency_ms(lane, jobs * 0.95),
            by_slice=await by_slice(lane),
        )
        for lane, jobs, unsuccessful, cpu_ms, container_ms in await index.rows(
            f"SELECT lane, {totals} {_RECENT} GROUP BY lane ORDER BY lane NULLS LAST",
            names,
            start_s,
        )
    ]
    ((latest,),) = await index.rows(f"SELECT count(*) {_RECENT}", names, now_s - _NOW_S)
    return Activity(latest / _NOW_S, lanes, is_whole)
