"""Celery and Taskiq, with a task that does nothing: no sandbox, and a Redis that never syncs."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.peers.processes import free_port, running, wait_for_port
from twolane_app.bench.measurement import Observation, Route
from twolane_app.bench.workloads import JobFields

_WORKERS = str(os.cpu_count())


@asynccontextmanager
async def redis() -> AsyncIterator[None]:
    port = free_port()
    os.environ["PEER_REDIS"] = f"redis://127.0.0.1:{port}"
    with running(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]):
        await wait_for_port(port)
        yield


class Celery:
    """Its client blocks, and is quickest from one thread, so it cannot be a `Route`."""

    def __init__(self) -> None:
        from benchmarks.peers.celery_tasks import nothing

        self._task = nothing

    def run(self, count: int = 1) -> None:
        """All are sent before any is waited for."""
        for sent in [self._task.delay() for _ in range(count)]:
            assert sent.get(timeout=60, interval=0.0005) == 42


@asynccontextmanager
async def celery() -> AsyncIterator[Celery]:
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel", "error"]
    app = ["-m", "celery", "--app", "benchmarks.peers.celery_tasks", "worker"]
    with running([sys.executable, *app, "--concurrency", _WORKERS, *quiet]):
        peer = Celery()
        peer.run(200)
        yield peer


@asynccontextmanager
async def taskiq() -> AsyncIterator[Route]:
    from benchmarks.peers.taskiq_tasks import broker, nothing

    async def run(_: JobFields) -> Observation:
        result = await (await nothing.kiq()).wait_result(check_interval=0.001, timeout=60)
        return Observation(completed=result.return_value == 42)

    app = ["-m", "taskiq", "worker", "benchmarks.peers.taskiq_tasks:broker"]
    with running([sys.executable, *app, "--workers", _WORKERS, "--log-level", "ERROR"]):
        await broker.startup()
        await asyncio.gather(*(run({}) for _ in range(50)))
        yield run
        await broker.shutdown()
