"""How much one workspace holds, with the history that it keeps."""

from workspace.entry import CHUNK_BYTES, Content
from workspace.index import decode_entry
from workspace.workspace import Workspace

_ENTRIES = """SELECT entry FROM edits
              WHERE shelf = ? AND since > ? AND since <= ? AND until > ? AND entry NOT NULL"""


class Footprint:
    def __init__(self, workspace: Workspace) -> None:
        self.inline_bytes = 0
        self.chunks: dict[bytes, int] = {}  # sizes by hash, as equal chunks are stored once
        self._workspace = workspace
        self._counted_from: object = None
        self._counted_through = -1

    async def refresh(self) -> None:
        """Reads only the commits since the last time, unless history was dropped meanwhile."""
        newest = (await self._workspace.version(with_history=True)).number
        shelf, floor = self._workspace.log.shelf, self._workspace.log.floor
        if self._counted_from != (shelf, floor):
            self.inline_bytes, self.chunks = 0, {}
            self._counted_from, self._counted_through = (shelf, floor), -1
        for (entry,) in shelf.rows(_ENTRIES, self._counted_through, newest, floor.version):
            self._add(decode_entry(entry).content)
        self._counted_through = newest

    def _add(self, content: Content) -> None:
        self.inline_bytes += len(content.inline)
        for number, name in enumerate(content.chunks):
            self.chunks[name] = min(CHUNK_BYTES, content.size - number * CHUNK_BYTES)
