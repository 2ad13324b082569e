"""Runs the same jobs by several routes, taking turns so that a noisy moment hits all alike."""

import asyncio
import hashlib
import itertools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

import msgspec
from msgspec import Struct

from twolane import Client, Result
from twolane_app.bench.workloads import JobFields, Workload

LANES = ("edge", "heavy", "auto")
_SETTLE_S = 1.5  # a container is removed, and replaced, after its job has ended


class Observation(Struct, frozen=True, kw_only=True):
    """What a route says of one job. A peer says only whether it worked."""

    completed: bool
    error: str | None = None
    lane: str | None = None
    wall_ms: float = 0
    cpu_ms: float = 0
    edge_cpu_ms: float = 0
    container_ms: float = 0
    fingerprint: bytes = b""


Route: TypeAlias = Callable[[JobFields], Awaitable[Observation]]


class Sample(Struct, frozen=True):
    job: int
    time_ms: float
    seen: Observation


class Series(Struct):
    """One workload by one route."""

    samples: list[Sample] = []
    jobs_under_load: int = 0
    seconds_under_load: float = 0


class Plan(Struct, frozen=True, kw_only=True):
    rounds: int = 3
    rate: float | None = None  # jobs offered a second; without it, each waits for the one before
    concurrency: int = 32
    load_s: float = 1  # of each round, for throughput


def lane_routes(client: Client, lanes: tuple[str, ...] = LANES) -> dict[str, Route]:
    def route(lane: str) -> Route:
        async def run(job: JobFields) -> Observation:
            return _observed(await client.run(job, id=None, lane=lane))

        return run

    return {lane: route(lane) for lane in lanes}


def _observed(result: Result) -> Observation:
    changes = result.commit and [change.path for change in result.commit.changes]
    promised = (
        result.status,
        result.exit_code,
        result.stdout,
        result.value,
        result.artifacts,
        changes,
    )
    return Observation(
        completed=result.error is None,
        error=result.error.message if result.error else None,
        lane=result.lane,
        wall_ms=result.usage.wall_ms,
        cpu_ms=result.usage.cpu_ms,
        edge_cpu_ms=sum(each.cpu_ms for each in result.route.attempts if each.lane == "edge"),
        container_ms=result.usage.container_ms,
        fingerprint=hashlib.sha256(msgspec.json.encode(promised)).digest(),
    )


async def measure(
    workload: Workload, routes: Mapping[str, Route], plan: Plan, on_turn: Callable[[], None]
) -> dict[str, Series]:
    series = {name: Series() for name in routes}
    names = list(routes)
    for route in routes.values():
        await route(workload.jobs[0])  # warms it
    await asyncio.sleep(_SETTLE_S)
    for number in range(plan.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples = await _timed_pass(routes[name], workload.jobs, plan.rate)
            series[name].samples += samples
            if plan.load_s:
                await _loaded_pass(routes[name], workload.jobs, plan, samples, series[name])
            if any(sample.seen.lane != "edge" for sample in samples):
                await asyncio.sleep(_SETTLE_S)
            on_turn()
    return series


async def _timed_pass(route: Route, jobs: list[JobFields], rate: float | None) -> list[Sample]:
    async def timed(number: int, due: float) -> Sample:
        if (early_s := due - time.perf_counter()) > 0:
            await asyncio.sleep(early_s)
            due = time.perf_counter()  # the timer's own error is not the route's
        seen = await route(jobs[number])
        return Sample(number, (time.perf_counter() - due) * 1000, seen)

    if rate is None:
        return [await timed(number, time.perf_counter()) for number in range(len(jobs))]
    # At a fixed rate no job waits for another, so a queue that builds up shows in the times.
    start = time.perf_counter()
    return await asyncio.gather(*(timed(n, start + n / rate) for n in range(len(jobs))))


async def _loaded_pass(
    route: Route, jobs: list[JobFields], plan: Plan, timed: list[Sample], series: Series
) -> None:
    """Whole passes over the jobs, so that a mix keeps its shares, for about `load_s`."""
    start = time.perf_counter()
    pass_s = sum(sample.time_ms for sample in timed) / 1000
    passes = itertools.takewhile(
        lambda done: done == 0 or time.perf_counter() - start < plan.load_s, itertools.count()
    )
    queue = (job for _ in passes for job in jobs)

    async def keep_sending() -> None:
        for job in queue:
            completed = (await route(job)).completed
            series.jobs_under_load += completed

    # No more in flight than a slow route could finish in a few times `load_s`.
    senders = max(4, min(plan.concurrency, int(4 * plan.load_s * len(jobs) / pass_s)))
    await asyncio.gather(*(keep_sending() for _ in range(min(senders, plan.concurrency))))
    series.seconds_under_load += time.perf_counter() - start
