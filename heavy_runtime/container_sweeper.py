"""Telling whose a container or a volume is, and removing those that no living worker has."""

import hashlib
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from heavy_runtime.agent_volume import remove_old_agents
from heavy_runtime.checkout import Checkout, Record
from heavy_runtime.checkout_shelf import CACHE_KEPT_S
from heavy_runtime.engine import Engine, Labels
from twolane import ServiceError

OWNER_LABEL = "twolane.owner"
WORKER_LABEL = "twolane.worker"
LASTING = {"twolane.holds": "sandbox"}  # whether these may go, only the sandboxes' records can tell


class ContainerSweeper:
    """A worker shows that it lives by holding a file lock, which no crash can leave held."""

    def __init__(self, cache_dir: Path, owner: str) -> None:
        self._owner = owner
        self.labels = {OWNER_LABEL: owner, WORKER_LABEL: uuid.uuid4().hex}
        self.checkouts = cache_dir / "checkouts"
        self.checkouts.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._directory = cache_dir / "workers"
        self._directory.mkdir(exist_ok=True)
        self._prefix = hashlib.sha256(owner.encode()).hexdigest()[:16]
        self._repository = f"twolane-snapshot-{self._prefix}"
        self._path = self._directory / f"{self._prefix}.{self.labels[WORKER_LABEL]}"
        self._alive = FileLock(self._path, thread_local=False)
        with self._registry():
            self._alive.acquire()

    def sweep(self, engine: Engine) -> None:
        # Listed first: a worker takes its lock before it makes anything.
        containers = engine.containers({OWNER_LABEL: self._owner})
        volumes = engine.volumes({OWNER_LABEL: self._owner})
        living = self._living_workers()
        for name, labels in containers:
            if labels.get(WORKER_LABEL) not in living and not _is_lasting(labels):
                engine.remove(name)
        for volume in (each for each in volumes if not _is_lasting(each.labels)):
            checkout = Checkout(self.checkouts, self.labels, volume.name)
            if volume.labels.get(WORKER_LABEL) not in living and not checkout.record.exists():
                self._remove(engine, checkout)
        # Nothing else would collect those of an installation that is never started again.
        for file in self.checkouts.glob("*.manifest"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < time.time() - 2 * CACHE_KEPT_S:
                    self._remove(engine, Checkout(self.checkouts, self.labels, file.stem))
        remove_old_agents(engine)

    def sweep_lasting(self, engine: Engine, spared: set[str], images: Collection[str]) -> None:
        wanted = {OWNER_LABEL: self._owner} | LASTING
        containers, volumes = engine.containers(wanted), engine.volumes(wanted)
        living = self._living_workers()
        for name, labels in containers:
            if labels.get(WORKER_LABEL) not in living and name not in spared:
                engine.remove(name)
        for volume in volumes:
            if volume.labels.get(WORKER_LABEL) not in living and volume.name not in spared:
                engine.remove_volume(volume.name)
        for image in set(engine.tags_of(self._repository)) - set(map(self.saved_image, images)):
            engine.remove_image(image)

    def saved_image(self, name: str) -> str:
        return f"{self._repository}:{name}"

    def inherit(self, engine: Engine) -> list[Checkout]:
        """Take over the cached paths of this installation's dead workers."""
        living = self._living_workers()
        self.sweep(engine)  # so no container of a worker that was dead by then is left
        inherited = []
        with FileLock(self.checkouts / "inheritance.lock"):
            living |= self._living_workers()
            for file in self.checkouts.glob("*.json"):
                with suppress(FileNotFoundError, KeyError, ValueError):
                    record = msgspec.json.decode(file.read_bytes(), type=Record)
                    owner, worker = record.labels[OWNER_LABEL], record.labels[WORKER_LABEL]
                    if owner == self._owner and worker not in living:
                        inherited.append(checkout := Checkout(file.parent, self.labels, file.stem))
                        checkout.load(record)
                        checkout.save()
        return inherited

    def retire(self) -> None:
        """From now on this worker counts as dead."""
        with self._registry():
            self._alive.release()
            self._path.unlink(missing_ok=True)

    def _remove(self, engine: Engine, checkout: Checkout) -> None:
        with suppress(ServiceError):  # it is in use
            engine.remove_volume(checkout.name)
            checkout.forget()

    def _living_workers(self) -> set[str]:
        # Its own file may have gone with the cache.
        living = {self.labels[WORKER_LABEL]} if self._alive.is_locked else set()
        with self._registry():
            for path in self._directory.glob(f"{self._prefix}.*"):
                try:
                    with FileLock(path, blocking=False):
                        path.unlink()
                except Timeout:
                    living.add(path.suffix.lstrip("."))
        return living

    def _registry(self) -> FileLock:
        """Keeps a sweep from seeing a file that is made but not yet locked."""
        return FileLock(self._directory / "registry.lock")


def _is_lasting(labels: Labels) -> bool:
    return LASTING.items() <= labels.items()
