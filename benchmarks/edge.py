"""The edge lane's targets."""

import asyncio
import os
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.peers.workerd import workerd
from benchmarks.targets import Target, medians, memory_mb, ratio, timed_ms, workers_of
from twolane import Result, Status
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_JAVASCRIPT, TINY_PYTHON, JobFields, waiting_job

_LOOPS = {"javascript": "for (;;);", "python": "while True: pass"}


async def targets() -> AsyncIterator[Target]:
    async with open_rig() as rig:
        for group in (_starting, _waiting, _metering, _files, _soak):
            async for target in group(rig):
                yield target
    async with open_rig(edge={"workers": 1}) as rig:
        yield await _behind_a_loop(rig)


async def _run(rig: Rig, job: JobFields, expected: Status = Status.SUCCEEDED) -> Result:
    result = await rig.client.run(job, lane="edge")
    assert result.status is expected, result
    return result


async def _inside_worker_ms(rig: Rig, job: JobFields) -> float:
    return (await _run(rig, job)).usage.wall_ms


async def _starting(rig: Rig) -> AsyncIterator[Target]:
    async with workerd() as isolate:
        assert (await isolate(TINY_JAVASCRIPT)).completed
        javascript, python, peer = await medians(
            5,
            60,
            lambda: _inside_worker_ms(rig, TINY_JAVASCRIPT),
            lambda: _inside_worker_ms(rig, TINY_PYTHON),
            lambda: timed_ms(isolate(TINY_JAVASCRIPT)),
        )
    yield ratio("JavaScript inside the worker / workerd", javascript, peer, "ms", at_most=0.25)
    yield ratio("Python inside the worker / workerd", python, peer, "ms", at_most=1.2)


async def _waiting(rig: Rig) -> AsyncIterator[Target]:
    workers = workers_of(rig, "edge")
    for language, count, billed_ms in (("javascript", 1000, 10), ("python", 200, 30)):
        job, began, peak_mb = waiting_job(language, rig.api, 2), time.perf_counter(), 0.0
        running = asyncio.gather(*(_run(rig, job) for _ in range(count)))
        while not (await asyncio.wait([running], timeout=0.7))[0]:
            peak_mb = max(peak_mb, await asyncio.to_thread(memory_mb, workers))
        jobs = f"{count:,} {language} jobs that wait 2 s"
        yield Target(f"{jobs}: seconds", time.perf_counter() - began, at_most=8)
        most_ms = max(result.usage.cpu_ms for result in running.result())
        yield Target(f"{jobs}: most CPU ms billed", most_ms, at_most=billed_ms)
        yield Target(f"{jobs}: workers' MB", peak_mb, at_most=1000)


async def _metering(rig: Rig) -> AsyncIterator[Target]:
    jobs = [
        {"language": name, "code": code, "limits": {"cpu_ms": 50}} for name, code in _LOOPS.items()
    ]
    alone = [await _run(rig, job, Status.CPU_EXCEEDED) for job in jobs * 5]
    crowd = jobs * 8 * (os.cpu_count() or 1)
    crowded = await asyncio.gather(*(_run(rig, job, Status.CPU_EXCEEDED) for job in crowd))
    for how, results in (("alone", alone), ("with the cores busy", crowded)):
        most_ms = max(result.usage.cpu_ms for result in results)
        yield ratio(f"A loop's CPU time / its limit, {how}", most_ms, 50, "ms", at_most=1.2)


async def _files(rig: Rig) -> AsyncIterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(10_000):
            Path(folder, str(number)).write_text("x")
        await rig.client.workspace("many").put(folder)
    await rig.client.workspace("one").write("7", "x")
    touching = {
        "javascript": "require('fs').appendFileSync('7', 'x')",
        "python": "open('7', 'a').write('x')",
    }
    for language, code in touching.items():
        job = {"language": language, "code": code}
        many, one = await medians(
            5,
            20,
            lambda job=job: timed_ms(_run(rig, job | {"workspace": "many"})),
            lambda job=job: timed_ms(_run(rig, job | {"workspace": "one"})),
        )
        yield ratio(f"Touching one file of 10,000 / of one, {language}", many, one, "ms", at_most=2)


async def _soak(rig: Rig) -> AsyncIterator[Target]:
    workers = workers_of(rig, "edge")

    async def footprint_after(count: int) -> tuple[float, int]:
        jobs = iter([TINY_JAVASCRIPT, TINY_PYTHON] * (count // 2))

        async def keep_sending() -> None:
            for job in jobs:
                await _run(rig, job)

        await asyncio.gather(*(keep_sending() for _ in range(32)))
        return memory_mb(workers), sum(each.num_fds() for each in workers)

    before, after = await footprint_after(2000), await footprint_after(50_000)
    yield ratio(
        "Workers' memory after 50,000 jobs / before", after[0], before[0], "MB", at_most=1.05
    )
    yield ratio("Open files after 50,000 jobs / before", after[1], before[1], "files", at_most=1)


async def _behind_a_loop(rig: Rig) -> Target:
    def tiny() -> "asyncio.Future[float]":
        return asyncio.ensure_future(timed_ms(_run(rig, TINY_JAVASCRIPT)))

    (idle,) = await medians(1, 200, tiny)
    loop = await rig.client.submit(language="javascript", code=_LOOPS["javascript"], lane="edge")
    (behind,) = await medians(1, 200, tiny)
    await rig.client.cancel(loop)
    detail = f"{behind:.3g} against {idle:.3g} ms"
    return Target("Milliseconds that a loop adds to tiny jobs", behind - idle, detail, at_most=3)
