"""All workspaces, as one process sees them."""

from collections.abc import Mapping

from nats.aio.client import Client as Connection

from workspace import log
from workspace.blobs import Blobs
from workspace.entry import Entry
from workspace.index import Index
from workspace.snapshot import EmptyTree, Snapshot
from workspace.stream import Stream
from workspace.workspace import Workspace


class Store:
    def __init__(self, connection: Connection) -> None:
        self.blobs = Blobs(connection, "blobs")
        self._stream = Stream(connection, "TWOLANE_LOG")
        self._index = Index()
        self._workspaces: dict[str, Workspace] = {}

    async def ensure(self) -> None:
        await self.blobs.ensure()
        await self._stream.ensure(f"{log.SUBJECTS}.*")

    def close(self) -> None:
        self._index.close()

    def workspace(self, name: str) -> Workspace:
        """The name becomes part of a subject, so it must have been checked."""
        if name not in self._workspaces:
            self._workspaces[name] = Workspace(name, self._stream, self.blobs, self._index)
        return self._workspaces[name]

    async def snapshot(
        self, name: str | None, at: int | None = None, files: Mapping[str, Entry] | None = None
    ) -> Snapshot:
        if name is None:
            return Snapshot(None, 0, EmptyTree(), self.blobs, files)
        return await self.workspace(name).snapshot(at, files)
