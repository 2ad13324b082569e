"""The figures of a benchmark."""

import math
from collections import defaultdict
from statistics import fmean, median

from msgspec import Struct

from twolane_app.bench.measurement import LANES, Sample, Series
from twolane_app.bench.workloads import Workload


class Prices(Struct, frozen=True):
    per_million_cpu_ms: float  # at the edge
    per_container_s: float


class Figures(Struct, frozen=True, kw_only=True):
    """Times and usage are of the jobs that ran to their end by this route."""

    route: str
    jobs: int
    incomplete: int
    first_error: str | None
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    jobs_per_s: float | None
    cpu_ms: float | None  # the mean for a job, like `container_ms`
    container_ms: float | None
    cost_per_1000: float | None
    edge_share: float | None
    median_ms_by_job: list[float | None]


class Summary(Struct, frozen=True, kw_only=True):
    workload: str
    routes: list[Figures]
    regret: float | None  # auto's total time over that of the better lane for each job
    differing: list[int]  # the jobs, from 1, whose result by some route is not the container's
    unsteady: list[int]  # those whose result varies in the container itself, and is not compared

    def by(self, route: str) -> Figures:
        return next(each for each in self.routes if each.route == route)


def summarise(workload: Workload, series: dict[str, Series], prices: Prices | None) -> Summary:
    count = len(workload.jobs)
    routes = {name: _figures(name, each, count, prices) for name, each in series.items()}
    results = {lane: _fingerprints(series.get(lane, Series()).samples) for lane in LANES}
    for sample in series.get("auto", Series()).samples:  # unlike the edge, it may not give up
        results["auto"][sample.job].add(sample.seen.fingerprint)
    unsteady = [job for job in range(count) if len(results["heavy"][job]) > 1]
    differing = [
        job
        for job in range(count)
        if len(expected := results["heavy"][job]) == 1
        and not results["edge"][job] | results["auto"][job] <= expected
    ]
    return Summary(
        workload=workload.name,
        routes=list(routes.values()),
        regret=_regret(routes) if routes.keys() >= set(LANES) else None,
        differing=[job + 1 for job in differing],
        unsteady=[job + 1 for job in unsteady],
    )


def percentile(values: list[float], percent: int) -> float | None:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


def _figures(route: str, series: Series, job_count: int, prices: Prices | None) -> Figures:
    done = [sample for sample in series.samples if sample.seen.completed]
    times = [sample.time_ms for sample in done]
    by_job = defaultdict(list)
    for sample in done:
        by_job[sample.job].append(sample.time_ms)
    ours = [sample.seen for sample in done if sample.seen.lane]
    cost = None
    if ours and prices:
        cost = fmean(each.edge_cpu_ms for each in ours) * prices.per_million_cpu_ms / 1000
        cost += fmean(each.container_ms for each in ours) * prices.per_container_s
    return Figures(
        route=route,
        jobs=len(series.samples),
        incomplete=len(series.samples) - len(done),
        first_error=next(filter(None, (each.seen.error for each in series.samples)), None),
        p50_ms=percentile(times, 50),
        p95_ms=percentile(times, 95),
        p99_ms=percentile(times, 99),
        jobs_per_s=series.jobs_under_load / series.seconds_under_load
        if series.jobs_under_load
        else None,
        cpu_ms=fmean(each.cpu_ms for each in ours) if ours else None,
        container_ms=fmean(each.container_ms for each in ours) if ours else None,
        cost_per_1000=cost,
        edge_share=fmean(each.lane == "edge" for each in ours) if ours else None,
        median_ms_by_job=[median(by_job[job]) if by_job[job] else None for job in range(job_count)],
    )


def _fingerprints(samples: list[Sample]) -> dict[int, set[bytes]]:
    found = defaultdict(set)
    for sample in samples:
        if sample.seen.completed:
            found[sample.job].add(sample.seen.fingerprint)
    return found


def _regret(routes: dict[str, Figures]) -> float | None:
    taken = best = 0.0
    for edge, heavy, auto in zip(*(routes[lane].median_ms_by_job for lane in LANES), strict=True):
        if auto and (edge or heavy):
            taken += auto
            best += min(filter(None, (edge, heavy)))
    return taken / best if best else None
