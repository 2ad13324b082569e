"""A long backlog, the console after it, and one principal's flood."""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path
from statistics import median

import psutil

import twolane
from benchmarks.console import console_targets
from benchmarks.targets import Target, medians, memory_mb, ratio, timed_ms, workers_of
from tests.cluster.nodes import Cluster, prepared_copy
from twolane._urls import with_credential
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_JAVASCRIPT


async def targets() -> AsyncIterator[Target]:
    async with open_rig() as rig:
        await _drain(rig, 2000)  # to warm up
        short, long, short_again = [await _drain(rig, n) for n in (10_000, 100_000, 10_000)]
        rate = (short.rate + short_again.rate) / 2
        yield ratio("Draining 100,000 jobs / 10,000", long.rate, rate, "jobs/s", at_least=0.8)
        quarter = len(long.mb) // 4
        early, late = median(long.mb[:quarter]), median(long.mb[-quarter:])
        yield ratio("Workers' memory, last quarter / first", late, early, "MB", at_most=1.1)
        yield ratio("Their peak / that with 10,000", max(long.mb), max(short.mb), "MB")
        for part, cost_ms in long.cpu_ms.items():
            yield Target(f"CPU ms that a queued job costs {part}", cost_ms)
        async for target in console_targets(rig):
            yield target
    async with open_rig() as rig:
        yield await _beside_a_flood(rig)
    async for target in _replicated():
        yield target


class _Drained:
    def __init__(self, count: int, took_s: float, mb: list[float], cpu_s: dict[str, float]) -> None:
        self.rate, self.mb = count / took_s, mb
        self.cpu_ms = {part: spent_s * 1000 / count for part, spent_s in cpu_s.items()}


async def _flood(url: str, count: int) -> asyncio.subprocess.Process:
    command = [sys.executable, "-m", "benchmarks.flood", str(count)]
    return await asyncio.create_subprocess_exec(*command, env=os.environ | {"NATS_URL": url})


async def _drain(rig: Rig, count: int) -> _Drained:
    workers, gateway = workers_of(rig, "edge"), psutil.Process(rig.pid)
    server = [each for each in gateway.children() if "nats" in each.name()]
    parts = {"its worker": workers, "the gateway": [gateway], "NATS": server}
    before = {part: _cpu_s(processes) for part, processes in parts.items()}
    for worker in workers:
        worker.suspend()
    try:
        assert await (await _flood(rig.url, count - 1)).wait() == 0
        last = asyncio.ensure_future(rig.client.result(await rig.client.submit(TINY_JAVASCRIPT)))
    finally:
        for worker in workers:
            worker.resume()
    began, mb = time.perf_counter(), []
    while not (await asyncio.wait([last], timeout=2))[0]:
        mb.append(await asyncio.to_thread(memory_mb, workers))
    took_s = time.perf_counter() - began
    cpu_s = {part: _cpu_s(processes) - before[part] for part, processes in parts.items()}
    return _Drained(count, took_s, mb, cpu_s)


def _cpu_s(processes: list[psutil.Process]) -> float:
    return float(sum(sum(each.cpu_times()[:2]) for each in processes))


async def _beside_a_flood(rig: Rig) -> Target:
    def tiny() -> Awaitable[float]:
        return timed_ms(rig.client.run(TINY_JAVASCRIPT))

    key = await rig.client.keys.add("flooder")
    (idle,) = await medians(1, 500, tiny)
    flood = await _flood(with_credential(rig.url, key.name, key.password or ""), 10**7)
    try:
        await asyncio.sleep(5)
        (beside,) = await medians(1, 500, tiny)
        assert flood.returncode is None
    finally:
        flood.kill()
        await flood.wait()
    return ratio("A tiny job beside another's flood / idle", beside, idle, "ms", at_most=5)


async def _replicated() -> AsyncIterator[Target]:
    """What a job costs three nodes, with TLS, and how fast one stream takes synced writes."""
    count = 5000
    with (
        tempfile.TemporaryDirectory(dir=".") as folder,
        Cluster(prepared_copy(Path(folder).resolve())) as cluster,
        cluster.host("none"),
    ):
        os.environ["NATS_CA"] = cluster.authority
        nodes = [psutil.Process(each.process.pid) for each in cluster.nodes]
        before, began = _cpu_s(nodes), time.perf_counter()
        assert await (await _flood(cluster.admin_url, count)).wait() == 0
        yield Target("Jobs that three nodes accept a second", count / (time.perf_counter() - began))
        async with twolane.connect(cluster.admin_url) as client:
            last = await client.submit(TINY_JAVASCRIPT)
            with cluster.host("edge"):
                await client.result(last)
        del os.environ["NATS_CA"]
        yield Target("CPU ms that a job costs them in all", (_cpu_s(nodes) - before) * 1000 / count)
