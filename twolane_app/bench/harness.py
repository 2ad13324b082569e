"""One whole run of the benchmark."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import anyio.to_thread
from msgspec import Struct

import twolane
from twolane import Client
from twolane._home import Home
from twolane_app.bench.measurement import Plan, lane_routes, measure
from twolane_app.bench.private_service import private_service
from twolane_app.bench.slow_api import slow_api
from twolane_app.bench.summary import Prices, Summary, summarise
from twolane_app.bench.workloads import Workload, built_in
from twolane_app.configuration import load_configuration


class Rig(Struct, frozen=True):
    client: Client
    api: str  # the host of an API that jobs may wait on
    url: str
    pid: int | None  # of the service, if it is the benchmark's own


@asynccontextmanager
async def open_rig(url: str | None = None, **settings: dict[str, Any]) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        api, pid = await stack.enter_async_context(slow_api()), None
        if url is None:
            allowed = [*load_configuration(Home()).egress.allow_private, api]
            service = private_service(settings | {"egress": {"allow_private": allowed}})
            address = await anyio.to_thread.run_sync(stack.enter_context, service)
            url, pid = address.url, address.pid
        yield Rig(await stack.enter_async_context(twolane.connect(url)), api, url, pid)


class Benchmark(Struct, frozen=True, kw_only=True):
    url: str | None
    built_in: list[str]
    own: list[Workload]
    lanes: tuple[str, ...]
    plan: Plan
    prices: Prices | None

    async def run(self, on_progress: Callable[[str, float], None]) -> list[Summary]:
        """`on_progress` gets the workload being run, and how much more of the whole is done."""
        summaries = []
        async with open_rig(self.url) as rig:
            workloads = await built_in(self.built_in, rig.client, rig.api) + self.own
            step = 1 / (len(workloads) * len(self.lanes) * self.plan.rounds)
            for workload in workloads:
                routes = lane_routes(rig.client, self.lanes)
                on_turn = partial(on_progress, workload.name, step)
                series = await measure(workload, routes, self.plan, on_turn)
                summaries.append(summarise(workload, series, self.prices))
        return summaries
