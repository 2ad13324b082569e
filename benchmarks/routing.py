"""What `auto` gains and what it costs. Files of jobs to compare are named in BENCH_JOBS."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.targets import Target, ratio
from twolane_app.bench.harness import open_rig
from twolane_app.bench.measurement import Observation, Plan, Route, lane_routes, measure
from twolane_app.bench.summary import summarise
from twolane_app.bench.workloads import JobFields, built_in
from twolane_app.cli.bench import read_workload

_IN_FLIGHT = 16


async def targets() -> AsyncIterator[Target]:
    async with open_rig() as rig:
        routes = lane_routes(rig.client)
        (mixed,) = await built_in(["mixed"], rig.client, rig.api)
        series = await measure(mixed, routes, Plan(rounds=5, load_s=0), lambda: None)
        yield Target(
            "Regret on the mixed workload", summarise(mixed, series, None).regret or 0, at_most=1.25
        )

        for file in map(Path, os.environ.get("BENCH_JOBS", "").split()):
            jobs = read_workload(file).jobs
            auto_s, auto = await _as_batch(routes["auto"], jobs)
            heavy_s, heavy = await _as_batch(routes["heavy"], jobs)
            yield ratio(f"{file.stem}: heavy / auto", heavy_s, auto_s, "s", at_least=10)
            at_edge = sum(each.lane == "edge" for each in auto)
            yield ratio(f"{file.stem}: share at the edge", at_edge, len(jobs), "jobs")
            differing = sum(
                a.fingerprint != b.fingerprint for a, b in zip(auto, heavy, strict=True)
            )
            yield Target(f"{file.stem}: results that differ", differing, at_most=0)


async def _as_batch(route: Route, jobs: list[JobFields]) -> tuple[float, list[Observation]]:
    await asyncio.sleep(3)  # for the pool to fill
    slots, began = asyncio.Semaphore(_IN_FLIGHT), time.perf_counter()

    async def run(job: JobFields) -> Observation:
        async with slots:
            return await route(job)

    seen = await asyncio.gather(*map(run, jobs))
    return time.perf_counter() - began, seen
