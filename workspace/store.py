"""All workspaces, as one process sees them."""

from collections.abc import AsyncIterator, Mapping

from nats.aio.client import Client as Connection

from workspace.blob_collector import BlobCollector
from workspace.blobs import Blobs
from workspace.checkpoints import Checkpoints
from workspace.entry import Entry
from workspace.index import Index
from workspace.log import SUBJECTS, Backing
from workspace.record import Record, decode_stamped
from workspace.scope import EVERYTHING, Scope
from workspace.snapshot import EmptyTree, Snapshot
from workspace.stream import Stream
from workspace.workspace import Workspace


class Store:
    def __init__(self, connection: Connection) -> None:
        self.blobs = Blobs(connection, "blobs")
        checkpoints = Checkpoints(connection, self.blobs)
        self._backing = Backing(Stream(connection, "TWOLANE_LOG"), self.blobs, checkpoints, Index())
        self.collector = BlobCollector(connection, self._backing)
        self._workspaces: dict[str, Workspace] = {}

    async def ensure(self) -> None:
        await self.blobs.ensure()
        await self.collector.ensure()
        await self._backing.checkpoints.ensure()
        await self._backing.stream.ensure(f"{SUBJECTS}.*")

    def close(self) -> None:
        self._backing.index.close()

    def workspace(self, name: str) -> Workspace:
        """The name becomes part of a subject, so it must have been checked."""
        if name not in self._workspaces:
            self._workspaces[name] = Workspace(name, self._backing)
        return self._workspaces[name]

    async def snapshot(
        self,
        name: str | None,
        at: int | None = None,
        files: Mapping[str, Entry] | None = None,
        scope: Scope = EVERYTHING,
    ) -> Snapshot:
        if name is None:
            return Snapshot(None, 0, EmptyTree(), self.blobs, files)
        return await self.workspace(name).snapshot(at, files, scope)

    async def names(self) -> list[str]:
        """Of all that have a log, though nothing may be committed there."""
        return sorted(each.rpartition(".")[2] for each in await self._backing.stream.subjects())

    async def newest_versions(self, names: list[str]) -> AsyncIterator[tuple[str, int]]:
        """Of those that exist. It reads one record of each."""
        for name in names:
            if stored := await self._backing.stream.last(f"{SUBJECTS}.{name}"):
                record = decode_stamped(stored.data, Record)
                floor = record.floor
                if record.version > (floor.version if floor and floor.is_deletion else 0):
                    yield name, record.version
