"""Telling whose a container is, and removing those that no living worker has."""

import hashlib
import uuid
from pathlib import Path

from filelock import FileLock, Timeout

from heavy_runtime.engine import Engine

OWNER_LABEL = "twolane.owner"
WORKER_LABEL = "twolane.worker"


class ContainerSweeper:
    """A worker shows that it lives by holding a file lock, which no crash can leave held."""

    def __init__(self, cache_dir: Path, owner: str) -> None:
        self._owner = owner
        self.labels = {OWNER_LABEL: owner, WORKER_LABEL: uuid.uuid4().hex}
        self._directory = cache_dir / "workers"
        self._directory.mkdir(parents=True, exist_ok=True)
        self._prefix = hashlib.sha256(owner.encode()).hexdigest()[:16]
        self._path = self._directory / f"{self._prefix}.{self.labels[WORKER_LABEL]}"
        self._alive = FileLock(self._path, thread_local=False)
        with self._registry():
            self._alive.acquire()

    def sweep(self, engine: Engine) -> None:
        # Listed first: a worker takes its lock before it makes a container.
        containers = engine.containers({OWNER_LABEL: self._owner})
        living = self._living_workers()
        for name, labels in containers:
            if labels.get(WORKER_LABEL) not in living:
                engine.remove(name)

    def retire(self) -> None:
        """From now on this worker counts as dead."""
        with self._registry():
            self._alive.release()
            self._path.unlink(missing_ok=True)

    def _living_workers(self) -> set[str]:
        living = set()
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
