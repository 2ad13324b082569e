"""A worker's process: reads its orders from stdin, serves one lane, and leaves at end of file."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import msgspec
from msgspec import Struct

from router.fitness import Fitness
from router.hosts import HostRule
from router.lane import Lane
from router.logs import start_logging
from router.presence import Presence
from router.profiles import resolve_profiles
from router.sandboxes.box import Boxes
from router.sandboxes.keeper import Keeper
from router.station import Station
from router.storage import open_storage
from router.worker import Worker
from twolane._job import LaneName
from twolane_app.children import Child
from twolane_app.configuration import Configuration
from twolane_app.preparation import CACHE_DIR, load_edge_lane
from twolane_app.process_setup import run_process


class Orders(Struct, frozen=True, kw_only=True):
    lane: LaneName
    number: int = 0  # among the host's workers of this lane
    url: str
    accounts: bool
    installation: str
    configuration: Configuration
    stands_in_for_edge: bool = False


def worker_child(orders: Orders) -> Child:
    command = [sys.executable, "-P", "-m", "twolane_app.worker_process", orders.lane]
    return Child(f"{orders.lane} worker", command, msgspec.json.encode(orders) + b"\n")


@asynccontextmanager
async def _open_lane(orders: Orders) -> AsyncIterator[tuple[Lane, Boxes | None]]:
    if orders.lane == "edge":
        yield load_edge_lane(report=lambda _: None), None
    else:
        from heavy_runtime.lane import (
            open_heavy_lane,
        )  # an edge worker need not load Docker's client

        async with open_heavy_lane(
            cache_dir=CACHE_DIR,
            owner=orders.installation,
            pool=orders.configuration.heavy.pool,
            images=orders.configuration.images,
        ) as lane:
            yield lane, lane.boxes


def _stop_signal() -> anyio.Event:
    stop, loop = anyio.Event(), asyncio.get_running_loop()

    def wait_for_end_of_input() -> None:
        with open(0, "rb", buffering=0, closefd=False) as orders:
            orders.read()
        loop.call_soon_threadsafe(stop.set)

    threading.Thread(target=wait_for_end_of_input, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    return stop


async def _work(orders: Orders) -> None:
    stop, configuration = _stop_signal(), orders.configuration
    start_logging(configuration.log, f"{orders.lane}-{orders.number}")
    async with (
        open_storage(orders.url, f"{orders.lane} worker", accounts=orders.accounts) as storage,
        _open_lane(orders) as (lane, boxes),
        anyio.create_task_group() as tasks,
    ):
        presence = Presence(storage.presence, orders.installation)
        station = Station(
            storage=storage,
            presence=presence,
            lane=lane,
            fitness=Fitness(presence, lane, orders.number),
            allow_private=list(map(HostRule.parse, configuration.egress.allow_private)),
            profiles=resolve_profiles(configuration.profiles),
            rules=configuration.rules,
            move_after_cpu_ms=configuration.edge.move_after_cpu_ms,
        )
        worker = Worker(station, stands_in_for_edge=orders.stands_in_for_edge)
        gc.freeze()  # what is loaded by now stays, and need never be scanned again
        gc.set_threshold(5000)  # by default it would run every few jobs, and find them all alive
        await tasks.start(worker.serve, stop, configuration.service.drain_s)
        if boxes:
            await tasks.start(Keeper(station, boxes, orders.installation).serve, stop)
        print("ready", flush=True)


if __name__ == "__main__":
    run_process(_work, msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders))
