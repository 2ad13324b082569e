"""The heavy lane's targets."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from benchmarks.peers.containers import docker_run
from benchmarks.targets import Target, medians, ratio, timed_ms, workers_of
from twolane import Result, Status
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_PYTHON, JobFields

_REFILL_S = 1.0
_CONCURRENCY = 4
_SUSTAINED_JOBS = 40


async def targets() -> AsyncIterator[Target]:
    for group in (_starting, _sustained, _many_files, _big_file):
        async with open_rig(edge={"workers": 1}) as rig:
            async for target in group(rig):
                yield target


async def _run(rig: Rig, job: JobFields) -> Result:
    result = await rig.client.run(job, lane="heavy")
    assert result.status is Status.SUCCEEDED, result
    return result


async def _cold() -> None:
    assert (await docker_run(TINY_PYTHON)).completed


async def _at_rest_ms(work: Callable[[], Awaitable[object]]) -> float:
    """The pool is full again by then, and its refilling is not timed as Docker's either."""
    await asyncio.sleep(_REFILL_S)
    return await timed_ms(work())


async def _starting(rig: Rig) -> AsyncIterator[Target]:
    await _run(rig, TINY_PYTHON)
    warm, cold = await medians(
        3, 4, lambda: _at_rest_ms(lambda: _run(rig, TINY_PYTHON)), lambda: _at_rest_ms(_cold)
    )
    yield ratio("A tiny Python job, pool warm / cold docker run", warm, cold, "ms", at_most=0.2)


async def _sustained(rig: Rig) -> AsyncIterator[Target]:
    async def jobs_per_second(run: Callable[[], Awaitable[object]]) -> float:
        async def send(count: int) -> None:
            for _ in range(count // _CONCURRENCY):
                await run()

        def crowd(count: int) -> Awaitable[object]:
            return asyncio.gather(*(send(count) for _ in range(_CONCURRENCY)))

        await crowd(2 * _CONCURRENCY)  # which empties the pool
        return _SUSTAINED_JOBS * 1000 / await timed_ms(crowd(_SUSTAINED_JOBS))

    ours, bare = await medians(
        2,
        1,
        lambda: jobs_per_second(lambda: _run(rig, TINY_PYTHON)),
        lambda: jobs_per_second(_cold),
    )
    measure = f"Sustained, {_CONCURRENCY} at a time / docker run"
    yield ratio(measure, ours, bare, "jobs/s", at_least=0.8)


async def _many_files(rig: Rig) -> AsyncIterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(10_000):
            path = Path(folder, str(number // 100), str(number % 100))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(os.urandom(20_000))
        await rig.client.workspace("many").put(folder)
    job = {"language": "python", "code": "open('7/7', 'a').write('x')", "workspace": "many"}
    first = await timed_ms(_run(rig, job))
    rested, at_once, cold = await medians(
        3,
        3,
        lambda: _at_rest_ms(lambda: _run(rig, job)),
        lambda: timed_ms(_run(rig, job)),
        lambda: _at_rest_ms(_cold),
    )
    measure = "One file of 10,000 and 200 MB, {} / cold docker run"
    yield ratio(measure.format("the first job"), first, cold, "ms")
    yield ratio(measure.format("a later job"), rested, cold, "ms", at_most=1.5)
    yield ratio(measure.format("with no pause"), at_once, cold, "ms", at_most=1.5)


async def _big_file(rig: Rig) -> AsyncIterator[Target]:
    async def write_and_read() -> None:
        job = {"language": "shell", "workspace": "big"}
        written = await _run(rig, job | {"code": "head -c 1G /dev/urandom | tee big | md5sum"})
        assert (await _run(rig, job | {"code": "md5sum < big"})).stdout == written.stdout

    (worker,) = workers_of(rig, "heavy")
    running, peak_bytes = asyncio.ensure_future(timed_ms(write_and_read())), 0
    while not (await asyncio.wait([running], timeout=0.05))[0]:
        peak_bytes = max(peak_bytes, worker.memory_info().rss)
    detail = f"in {running.result() / 1000:.0f} s"
    yield Target("Worker's MB as 1 GB is written and read", peak_bytes / 1e6, detail, at_most=300)
