"""twolane from publish to durable result, beside its peers."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from benchmarks.peers.containers import docker_run, llm_sandbox
from benchmarks.peers.task_queues import celery, redis, taskiq
from benchmarks.peers.workerd import workerd
from benchmarks.targets import Target, medians, ratio, timed_ms
from twolane_app.bench.harness import open_rig
from twolane_app.bench.measurement import Route, lane_routes
from twolane_app.bench.workloads import TINY_JAVASCRIPT, TINY_PYTHON, JobFields

_WRITES = "require('fs').writeFileSync(`${Math.random()}`.slice(2), 'x')"
_COMMITTING_JAVASCRIPT = {"language": "javascript", "code": _WRITES, "workspace": "bench"}
_COMMITTING_PYTHON = {
    "language": "python",
    "code": "import os; open('f', 'w').write(os.environ['TWOLANE_JOB_ID'])",
    "workspace": "bench",
}
_BURST = 1500
_IN_FLIGHT = 64

_Probe = Callable[[], Awaitable[float]]


def _latency(route: Route, job: JobFields) -> _Probe:
    async def checked() -> None:
        assert (await route(job)).completed

    return lambda: timed_ms(checked())


def _rate(route: Route, job: JobFields) -> _Probe:
    async def probe() -> float:
        jobs = iter([job] * _BURST)

        async def keep_sending() -> None:
            for each in jobs:
                assert (await route(each)).completed

        return (
            _BURST
            * 1000
            / await timed_ms(asyncio.gather(*(keep_sending() for _ in range(_IN_FLIGHT))))
        )

    return probe


def _blocking(run: Callable[[], None]) -> _Probe:
    async def probe() -> float:
        began = time.perf_counter()
        run()
        return (time.perf_counter() - began) * 1000

    return probe


async def targets() -> AsyncIterator[Target]:
    async with (
        open_rig() as rig,
        workerd() as isolate,
        redis(),
        celery() as tasks,
        taskiq() as queue,
    ):
        auto = lane_routes(rig.client)["auto"]
        ours = TINY_JAVASCRIPT, _COMMITTING_JAVASCRIPT, TINY_PYTHON, _COMMITTING_PYTHON
        quick = [_latency(auto, job) for job in ours]
        quick += [_latency(isolate, TINY_JAVASCRIPT), _blocking(tasks.run), _latency(queue, {})]
        js, js_commit, py, py_commit, v8, celery_ms, taskiq_ms = await medians(7, 50, *quick)
        slow = _latency(docker_run, TINY_PYTHON), _latency(llm_sandbox, TINY_PYTHON)
        cold, sandbox = await medians(5, 2, *slow)
        yield ratio("Tiny JavaScript, p50 / workerd", js, v8, "ms", at_most=0.6)
        yield ratio("The same with a commit", js_commit, v8, "ms")
        yield ratio("Tiny JavaScript, p50 / Celery", js, celery_ms, "ms")
        yield ratio("Tiny JavaScript, p50 / Taskiq", js, taskiq_ms, "ms")
        yield ratio("Tiny Python, p50 / llm-sandbox", py, sandbox, "ms", at_most=1 / 40)
        yield ratio("The same with a commit", py_commit, sandbox, "ms")
        yield ratio("Tiny Python, p50 / cold docker run", py, cold, "ms", at_most=1 / 15)

        async def celery_rate() -> float:
            return _BURST * 1000 / await _blocking(lambda: tasks.run(_BURST))()

        rates = [_rate(auto, job) for job in ours[:3]]
        rates += [celery_rate, _rate(queue, {})]
        js, js_commit, py, celery_per_s, taskiq_per_s = await medians(3, 1, *rates)
        yield ratio("Tiny JavaScript a second / Celery", js, celery_per_s, "jobs/s", at_least=1.5)
        yield ratio("The same with a commit", js_commit, celery_per_s, "jobs/s")
        yield ratio("Tiny Python a second / Celery", py, celery_per_s, "jobs/s")
        yield ratio("Tiny JavaScript a second / Taskiq", js, taskiq_per_s, "jobs/s")
