"""The heavy lane: each attempt runs in a container of its own."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio import to_thread

from heavy_runtime.admission import Admission
from heavy_runtime.checkout import Checkout
from heavy_runtime.checkout_shelf import CheckoutShelf
from heavy_runtime.container import resources_for
from heavy_runtime.container_supply import CLEAN_UP_S, ContainerSupply
from heavy_runtime.container_sweeper import ContainerSweeper
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.docker_engine import DockerEngine
from heavy_runtime.engine import IMAGE_MISSING, Engine
from heavy_runtime.execution import CONTAINER_LOST, Execution, until_cancelled
from heavy_runtime.images.catalogue import ImageCatalogue
from heavy_runtime.images.package_build import BUILD_FAILED
from heavy_runtime.images.settings import ImageSettings
from heavy_runtime.plant import Plant
from heavy_runtime.sandboxes.container_boxes import ContainerBoxes
from router.lane import Attempt, Gaps, Outcome
from twolane import Error, ServiceError, Status
from twolane._job import LaneName, Language

logger = logging.getLogger(__name__)

_LEAST_CAPACITY = 4
_USUAL_JOB_BYTES = 512 << 20
_TIDY_EVERY_S = 30


@asynccontextmanager
async def open_heavy_lane(
    *, cache_dir: Path, owner: str, pool: int = 0, images: ImageSettings | None = None
) -> AsyncIterator["HeavyLane"]:
    """Opens without Docker too. `owner` names the installation whose leftovers may be removed."""
    lane = HeavyLane(ContainerSweeper(cache_dir, owner), pool, images)
    try:
        await lane.problem()  # connects and sweeps, if there is an engine
        yield lane
    finally:
        with anyio.move_on_after(CLEAN_UP_S, shield=True):
            await lane.close()


class HeavyLane:
    name: LaneName = "heavy"

    def __init__(self, sweeper: ContainerSweeper, pool: int, images: ImageSettings | None) -> None:
        self._pool = pool
        self._chores: list[asyncio.Task[None]] = []
        self._image_settings = images
        self._sweeper = sweeper
        self._plant: Plant | None = None
        self.boxes = ContainerBoxes(self._connected)
        self._connecting = anyio.Lock()

    @property
    def capacity(self) -> int:
        if self._plant is None:
            return _LEAST_CAPACITY
        machine = self._plant.engine.machine
        # Jobs spend much of their time starting and waiting, so two share a CPU.
        fitting = min(2 * machine.cpus, machine.memory_bytes // _USUAL_JOB_BYTES)
        return max(_LEAST_CAPACITY, fitting)

    @property
    def spares(self) -> int:
        return len(self._plant.supply.pool) if self._plant else 0

    def gaps(self, language: Language) -> Gaps:
        return Gaps()  # there is no other lane to move to, so an import simply fails

    async def problem(self) -> Error | None:
        try:
            engine = (await self._connected()).engine
            await to_thread.run_sync(engine.ping)
            labels = await to_thread.run_sync(engine.image_labels, DEFAULT_IMAGE)
        except ServiceError as error:
            return Error(error.code, error.message)
        if labels is None:
            return Error(
                IMAGE_MISSING,
                f"Docker lacks the image {DEFAULT_IMAGE}, so heavy jobs cannot start. "
                "Run `twolane setup` to build it.",
            )
        return None

    async def run(self, attempt: Attempt) -> Outcome:
        resources = resources_for(attempt.budget.cpus, attempt.budget.memory_bytes)
        try:
            with until_cancelled(attempt):
                plant = await self._connected()
                if refusal := plant.admission.refusal(resources):
                    return Outcome(status=Status.REJECTED, error=refusal, another_host_may=True)
                image = await plant.images.resolve(attempt.job.image, attempt.job.packages)
            if not attempt.cancelled.done():
                with plant.admission.place_for(resources) as place:
                    with until_cancelled(attempt):
                        await place.admitted.wait()
                    if not attempt.cancelled.done():
                        return await self._run_admitted(plant.supply, attempt, image)
        except ServiceError as error:
            cause = await self.problem() or Error(error.code, error.message)
            elsewhere = cause.code != BUILD_FAILED
            return Outcome(status=Status.SETUP_FAILED, error=cause, another_host_may=elsewhere)
        return Outcome(status=Status.CANCELLED)

    async def _run_admitted(self, supply: ContainerSupply, attempt: Attempt, image: str) -> Outcome:
        began = time.monotonic()
        async with supply.loan() as loan:
            with until_cancelled(attempt):
                container = await supply.take(loan, attempt, image)
            if attempt.cancelled.done():
                return Outcome(status=Status.CANCELLED)
            outcome = await Execution(container, attempt).run()
        outcome.container_ms = (time.monotonic() - began) * 1e3
        if outcome.error and outcome.error.code == CONTAINER_LOST and await self.problem():
            outcome.another_host_may = True  # the engine has gone, which is not the job's doing
        return outcome

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        try:
            if self._plant:
                self._plant.images.close()
                await self._plant.supply.close()
        finally:
            self._sweeper.retire()
        if self._plant:
            engine = self._plant.engine
            with suppress(ServiceError):  # without an engine, the next worker sweeps
                await to_thread.run_sync(self._sweeper.sweep, engine)
            engine.close()

    async def _connected(self) -> Plant:
        async with self._connecting:
            if self._plant is None:
                engine, inherited = await to_thread.run_sync(self._connect)
                labels = self._sweeper.labels
                shelf = CheckoutShelf(self._sweeper.checkouts, labels, inherited)
                images = ImageCatalogue(engine, labels, settings=self._image_settings)
                supply = ContainerSupply(engine, labels, shelf, self._pool)
                self._plant = Plant(
                    engine, supply, Admission(engine.machine), images, self._sweeper
                )
                chores = (
                    supply.pool.refill_for_ever(),
                    _tidy_for_ever(supply),
                    images.collect_for_ever(),
                )
                self._chores = [asyncio.create_task(chore) for chore in chores]
            return self._plant

    def _connect(self) -> tuple[Engine, list[Checkout]]:
        engine = DockerEngine()
        try:
            if not engine.machine.enforces_limits:
                raise ServiceError(
                    "limits_unavailable",
                    "This Docker engine cannot limit memory, CPU and processes, so heavy jobs "
                    "will not start. `docker info` says what it lacks; rootless Docker needs "
                    "cgroup v2 with the cpu, memory and pids controllers delegated.",
                )
            return engine, self._sweeper.inherit(engine)
        except ServiceError:
            engine.close()
            raise


async def _tidy_for_ever(supply: ContainerSupply) -> None:
    while True:
        with suppress(ServiceError):  # `problem` tells of it
            await supply.tidy()
        await anyio.sleep(_TIDY_EVERY_S)
