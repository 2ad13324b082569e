"""Where an attempt gets a container that no job has used, and where that container then goes."""

import asyncio

import anyio
from anyio import to_thread

from heavy_runtime.agent_link import AgentLost
from heavy_runtime.agent_volume import install_agent
from heavy_runtime.container import Container
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import IMAGE_MISSING, NO_ENGINE, Engine, Labels
from twolane import ServiceError

CLEAN_UP_S = 60


class ContainerSupply:
    def __init__(self, engine: Engine, labels: Labels) -> None:
        self.engine = engine
        self._labels = labels
        self._in_use: set[Container] = set()
        self._removals: set[asyncio.Task[None]] = set()
        self._installing = anyio.Lock()

    async def take(self, image: str, *, cpus: float, memory_bytes: int) -> Container:
        """A container that is ready, to be given to `discard`. Fails with `ServiceError`."""
        try:
            return await self._start(image, cpus, memory_bytes)
        except ServiceError as error:
            if error.code in (NO_ENGINE, IMAGE_MISSING):
                raise
        # The likeliest cause is a volume that is new, or was pruned.
        async with self._installing:
            await to_thread.run_sync(install_agent, self.engine, DEFAULT_IMAGE, self._labels)
        return await self._start(image, cpus, memory_bytes)

    def discard(self, container: Container) -> asyncio.Task[None]:
        """Remove a container in the background, so that no result waits for that."""
        self._in_use.discard(container)
        removal = asyncio.create_task(container.remove())
        self._removals.add(removal)
        removal.add_done_callback(self._removals.discard)
        return removal

    async def close(self) -> None:
        for container in list(self._in_use):
            self.discard(container)
        if self._removals:
            await asyncio.wait(self._removals)

    async def _start(self, image: str, cpus: float, memory_bytes: int) -> Container:
        container = Container(
            self.engine, image, self._labels, cpus=cpus, memory_bytes=memory_bytes
        )
        self._in_use.add(container)
        try:
            await container.ready()
        except BaseException as error:
            await self.discard_and_wait(container)
            if isinstance(error, AgentLost):
                raise ServiceError(
                    "container_lost",
                    f"A container of the image {image} did not start: {error}. "
                    "Check that the image is made for Linux on this engine's processor.",
                ) from error
            raise
        return container

    async def discard_and_wait(self, container: Container) -> None:
        with anyio.move_on_after(CLEAN_UP_S, shield=True):
            await asyncio.wait([self.discard(container)])
