"""A volume that is one container's working directory, and may later be another's.

Nothing in it is trusted. Before a program runs, the agent lists the state of every path, and the
host keeps that manifest. The next container's agent erases whatever is not as listed.
"""

import asyncio
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import msgspec
from msgspec import Struct

from heavy_runtime.engine import Labels


class Holder(Struct, frozen=True):
    """The jobs that may follow each other in a checkout."""

    principal: str
    workspace: str
    root: bool  # no other user could erase what root leaves


class Cache(Struct, kw_only=True):
    paths: list[str] = []  # the topmost
    changed_at: float = 0
    # Whether the last job had the right to change it. If not, it must match the manifest.
    taken_as_is: bool = False


class Record(Struct, frozen=True, kw_only=True):
    """What outlasts the worker, for a checkout that has had cached paths."""

    labels: Labels  # of the worker that has it
    holder: Holder
    cache: Cache
    size_bytes: int
    used_at: float
    manifest_checksum: int | None = None


class Checkout:
    def __init__(self, directory: Path, labels: Labels, name: str | None = None) -> None:
        self.name = name or f"twolane-files-{uuid.uuid4().hex[:16]}"
        self.labels = labels
        self.manifest = directory / f"{self.name}.manifest"
        self.record = directory / f"{self.name}.json"
        self.manifest_checksum: int | None = None
        self.holder: Holder | None = None  # until a job with a workspace takes it
        self.version: int | None = None  # that the manifest lists
        self.listed_in: str | None = None  # the image that made the manifest, unless it is ours
        self.cache = Cache()
        self.sent_bytes = 0  # at least the size of that version
        self.size_bytes = 0
        self.used_at = time.time()
        self.leased = False
        self.spoiled = False
        self.sealed = anyio.Event()  # set once the job that has it will write no other manifest
        self.vacated: asyncio.Task[None] | None = None  # the removal of its last container

    def leave_cache(self, paths: list[str], *, changed: bool) -> None:
        changed_at = time.time() if changed else self.cache.changed_at
        self.cache = Cache(paths=paths, changed_at=changed_at, taken_as_is=True)

    def begin_manifest(self) -> None:
        self.manifest_checksum = 0
        with self._or_spoiled():
            self.manifest.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.manifest.unlink(missing_ok=True)

    def extend_manifest(self, piece: bytes) -> None:
        self.manifest_checksum = zlib.crc32(piece, self.manifest_checksum or 0)
        with self._or_spoiled(), self.manifest.open("ab") as file:
            file.write(piece)

    @contextmanager
    def _or_spoiled(self) -> Iterator[None]:
        """If the host's disk fails, the job goes on, and no other gets this checkout."""
        try:
            yield
        except OSError:
            self.spoiled = True

    def save(self) -> None:
        if not (self.holder and (self.cache.paths or self.record.exists())):
            return
        record = Record(
            labels=self.labels,
            holder=self.holder,
            cache=self.cache,
            size_bytes=self.size_bytes,
            used_at=self.used_at,
            manifest_checksum=self.manifest_checksum,
        )
        draft = self.record.with_suffix(".draft")
        try:
            draft.write_bytes(msgspec.json.encode(record))
            draft.replace(self.record)
        except OSError:  # its cached paths then last only as long as this worker
            with suppress(OSError):
                self.record.unlink()

    def load(self, record: Record) -> None:
        """Its version stays unknown: the store may have been replaced meanwhile."""
        self.holder, self.cache = record.holder, record.cache
        self.size_bytes, self.used_at = record.size_bytes, record.used_at
        self.manifest_checksum = record.manifest_checksum
        self.sealed.set()

    def forget(self) -> None:
        for path in (self.record, self.manifest, self.record.with_suffix(".draft")):
            path.unlink(missing_ok=True)
