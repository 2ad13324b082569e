"""A long backlog, the console after it, and one principal's flood."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import httpx
import msgspec
import psutil

from benchmarks.targets import Target, medians, memory_mb, ratio, timed_ms, workers_of
from twolane._home import Address
from twolane._urls import with_credential
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_JAVASCRIPT
from twolane_app.console.tokens import new_token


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
        async for target in _console(rig):
            yield target
    async with open_rig() as rig:
        yield await _beside_a_flood(rig)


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


async def _console(rig: Rig) -> AsyncIterator[Target]:
    """With all those jobs kept, beside a service that has a page of them."""
    async with open_rig() as empty, _signed_in(empty) as bare, _signed_in(rig) as page:
        for _ in range(50):
            await empty.client.run(TINY_JAVASCRIPT)
        (few_ms,) = await medians(1, 20, lambda: _page_ms(bare, "jobs"))
        yield Target("The jobs page's first load: ms", await _page_ms(page, "jobs"))
        (many_ms,) = await medians(1, 20, lambda: _page_ms(page, "jobs"))
        yield ratio("The jobs page / with 50 jobs", many_ms, few_ms, "ms", at_most=2)
        yield Target("The first search of all: ms", await timed_ms(rig.client.jobs("absent")))
        for address in ("jobs?search=absent", "?span=24h", "audit", "audit"):
            yield Target(f"Then the page /{address}: ms", await _page_ms(page, address))


@asynccontextmanager
async def _signed_in(rig: Rig) -> AsyncIterator[httpx.AsyncClient]:
    home = Path(psutil.Process(rig.pid).environ()["TWOLANE_HOME"])
    address = msgspec.json.decode((home / "service.json").read_bytes(), type=Address)
    token = new_token("admin", urlsplit(rig.url).password or "", "session")
    async with httpx.AsyncClient(
        base_url=f"{address.http_url}/console/api/",
        headers={"Authorization": f"Bearer {token}"},
        timeout=None,
    ) as http:
        yield http


async def _page_ms(http: httpx.AsyncClient, address: str) -> float:
    began = time.perf_counter()
    (await http.get(address)).raise_for_status()
    return (time.perf_counter() - began) * 1000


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
