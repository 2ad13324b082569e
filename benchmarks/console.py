"""The console's pages, on a service that keeps many jobs."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import msgspec
import psutil

from benchmarks.targets import Target, medians, ratio, timed_ms
from twolane._home import Address
from twolane_app.bench.harness import Rig, open_rig
from twolane_app.bench.workloads import TINY_JAVASCRIPT
from twolane_app.console.tokens import new_token


async def console_targets(rig: Rig) -> AsyncIterator[Target]:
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
