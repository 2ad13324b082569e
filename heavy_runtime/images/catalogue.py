"""From a job's `image` and `packages` to the name of an image that the engine has."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import msgspec
import platformdirs
from anyio import to_thread
from filelock import Timeout

from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import IMAGE_MISSING, NO_ENGINE, Engine, Labels
from heavy_runtime.images.docker_store import DockerImageStore
from heavy_runtime.images.inventory import Inventory
from heavy_runtime.images.ledger import Ledger
from heavy_runtime.images.names import PACKAGES_LABEL, derived_name, in_order, is_image_name
from heavy_runtime.images.package_build import BUILD_FAILED, PackageBuild
from heavy_runtime.images.settings import ImageSettings
from heavy_runtime.images.shared_builds import SharedBuilds
from heavy_runtime.images.store import ImageStore
from twolane import Packages, ServiceError

logger = logging.getLogger(__name__)

_COLLECT_EVERY_S = 3600
_LOCK_POLL_S = 0.1


class ImageCatalogue:
    def __init__(
        self,
        engine: Engine,
        owner_labels: Labels,
        *,
        settings: ImageSettings | None = None,
        cache_dir: Path | None = None,
        store: ImageStore | None = None,
    ) -> None:
        """`owner_labels` go on the containers of builds, so that a crash's are swept."""
        self._engine, self._owner_labels = engine, owner_labels
        self._settings = settings or ImageSettings()
        self._store = store or DockerImageStore()
        self._ledger = Ledger(cache_dir or platformdirs.user_cache_path("twolane"))
        self._builds = SharedBuilds()
        self._build_slots = anyio.Semaphore(self._settings.builds_at_once)

    async def resolve(self, image: str | None, packages: Packages) -> str:
        """The name to start, pulled or built if need be. Fails with `ServiceError`.

        Cancelling it stops a build only if no other caller waits for that build.
        """
        image = image or DEFAULT_IMAGE
        if image != DEFAULT_IMAGE:
            await to_thread.run_sync(self._pull_if_missing, image, abandon_on_cancel=True)
        if not packages:
            return image
        try:
            return await self._derive(image, in_order(packages))
        except OSError as error:
            message = f"The record of images cannot be written: {error}. Check the cache directory."
            raise ServiceError(BUILD_FAILED, message) from error

    async def collect_for_ever(self) -> None:
        inventory, days = Inventory(self._store, self._ledger), self._settings.keep_days
        while True:
            try:
                removed = await to_thread.run_sync(inventory.collect, days, abandon_on_cancel=True)
            except (ServiceError, OSError) as error:
                logger.warning("Unused images are left to the next collection. %s", error)
            else:
                for image in removed:
                    logger.info("Removed the unused image %s.", image.name)
            await anyio.sleep(_COLLECT_EVERY_S)

    def close(self) -> None:
        self._store.close()

    async def _derive(self, image: str, packages: Packages) -> str:
        base = await to_thread.run_sync(self._store.find, image, abandon_on_cancel=True)
        if base is None:
            raise ServiceError(IMAGE_MISSING, f"Docker lacks the image {image}.")
        name = derived_name(base.id, packages)
        if not await self._claim(name):
            await self._builds.wait_for(name, partial(self._build, name, base.id, packages))
        return name

    async def _claim(self, name: str) -> bool:
        """Whether the image exists. If so, it counts as used."""
        if await to_thread.run_sync(self._store.find, name, abandon_on_cancel=True) is None:
            return False
        self._ledger.note_use(name)
        return True

    async def _build(self, name: str, base_id: str, packages: Packages) -> None:
        async with self._build_slots, self._locked(name):
            if await self._claim(name):  # another process built it meanwhile
                return
            labels = {PACKAGES_LABEL: msgspec.json.encode(packages).decode()}
            logger.info("Building %s with %s.", name, labels[PACKAGES_LABEL])
            build = PackageBuild(self._engine, self._store, self._owner_labels, self._settings)
            await build.run(base_id, packages, name, labels)
            self._ledger.note_use(name)

    @asynccontextmanager
    async def _locked(self, name: str) -> AsyncIterator[None]:
        lock = self._ledger.lock(name)
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                await anyio.sleep(_LOCK_POLL_S)
        try:
            yield
        finally:
            lock.release()

    def _pull_if_missing(self, image: str) -> None:
        if not is_image_name(image):
            raise ServiceError(
                "image_unavailable",
                f"{image[:200]!r} is not the name of an image. Give one such as `python:3.14`.",
            )
        try:
            if self._engine.image_labels(image) is None:
                self._engine.pull(image)
        except ServiceError as error:
            if error.code == NO_ENGINE:
                raise
            raise ServiceError(
                "image_unavailable",
                f"The image {image[:200]!r} is not on this engine and cannot be pulled. "
                f"Check its name, or build or load it first. {error}",
            ) from error
