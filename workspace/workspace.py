"""One workspace: snapshots to read, and endings that commit at most once."""

from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime

import anyio.to_thread
from msgspec import Struct, field

from twolane import RequestError
from twolane._history import LogEntry
from twolane._result import Commit
from workspace.blobs import Blobs
from workspace.edits import clashing_paths, edits_for, summarise
from workspace.entry import Changes, Entry, Reads
from workspace.index import Index, Version
from workspace.log import MANY_EDITS, Log, growth
from workspace.record import Author, Edit, Record
from workspace.snapshot import Snapshot
from workspace.stream import Stream, Taken
from workspace.turns import Turns

MAX_PATHS = 1_000_000


class Ending(Struct, frozen=True, kw_only=True):
    """A job's or a direct write's bid to end. Of all bids under one `key`, one is ever stored."""

    key: str
    author: Author
    note: bytes = b""
    base_version: int = 0
    edits: list[Edit] = []
    reads: Reads = field(default_factory=Reads)
    set_aside: bool = False
    cached: list[str] = []
    can_wait: bool = False  # whether it should give way while it is another job's turn


class Ended(Struct, frozen=True):
    """The bid that won, which may be another process's."""

    note: bytes
    commit: Commit | None


class Clash(Struct, frozen=True):
    paths: list[str]


class Workspace:
    def __init__(self, name: str, stream: Stream, blobs: Blobs, index: Index) -> None:
        self.name = name
        self._blobs = blobs
        self._index = index
        self._log = Log(name, stream, blobs, index)
        self.turns = Turns(self._log)

    async def snapshot(
        self, at: int | None = None, files: Mapping[str, Entry] | None = None
    ) -> Snapshot:
        tree = await self.version(at)
        return Snapshot(self.name, tree.number, tree, self._blobs, files, self._log.cached)

    async def version(self, at: int | None = None) -> Version:
        if at is None or at > self._log.version:
            await self._log.refresh()
        version = self._log.version if at is None else at
        if not 0 <= version <= self._log.version:
            raise RequestError(
                "unknown_version",
                f"{self.name} has no version {at}: its newest is {self._log.version}.",
            )
        return Version(self._index, self.name, version)

    async def edits_for(self, changes: Changes, snapshot: Snapshot) -> list[Edit]:
        if len(changes) > MANY_EDITS:
            return await anyio.to_thread.run_sync(edits_for, changes, snapshot.base)
        return edits_for(changes, snapshot.base)

    async def ended(self, key: str) -> Ended | None:
        await self._log.refresh()
        return await self._known_ending(key)

    async def end(self, ending: Ending) -> Ended | Clash:
        """Store the ending, with its edits as the next version, unless they clash."""
        async with self._log.lock:
            while True:
                if earlier := await self._known_ending(ending.key):
                    return earlier
                committed = [] if ending.set_aside else ending.edits
                if committed and (paths := self._obstacles(ending)):
                    return Clash(paths)
                try:
                    record = await self._log.append(
                        ending.key,
                        ending.edits,
                        author=ending.author,
                        note=ending.note,
                        set_aside=ending.set_aside,
                        cached=[path for path in ending.cached if path not in self._log.cached],
                    )
                    return self._as_ended(record, committed)
                except Taken:
                    await self._log.catch_up()

    async def history(self, newest: int | None, count: int) -> AsyncIterator[LogEntry]:
        """Commits, newest first."""
        version = (await self.version(newest)).number
        for sequence in self._index.commit_sequences(self.name, version, count):
            yield await self._log_entry(await self._log.record_at(sequence))

    def _obstacles(self, ending: Ending) -> list[str]:
        if self._log.path_count + growth(ending.edits) > MAX_PATHS:
            raise RequestError(
                "too_many_files", f"A workspace holds at most {MAX_PATHS:,} files and directories."
            )
        written = (edit.path for edit in ending.edits)
        if ending.can_wait and (reserved := self.turns.reserved_from(ending.key, written)):
            return reserved
        if ending.base_version == self._log.version:
            return []
        later = self._index.edits_between(self.name, ending.base_version, self._log.version)
        return clashing_paths(ending.edits, ending.reads, later)

    async def _known_ending(self, key: str) -> Ended | None:
        sequence = self._index.ending_sequence(self.name, key)
        if sequence is None:
            return None
        record = await self._log.record_at(sequence)
        return self._as_ended(record, await self._log.committed_edits(record))

    def _as_ended(self, record: Record, committed: list[Edit]) -> Ended:
        if not committed:
            return Ended(record.note, None)
        changes, total = summarise(committed)
        commit = Commit(
            workspace=self.name, version=record.version, changes=changes, changes_total=total
        )
        return Ended(record.note, commit)

    async def _log_entry(self, record: Record) -> LogEntry:
        assert record.author
        changes, total = summarise(await self._log.committed_edits(record))
        return LogEntry(
            version=record.version,
            time=datetime.fromtimestamp(record.time_s, UTC).isoformat(timespec="milliseconds"),
            principal=record.author.principal,
            job=record.author.job,
            lane=record.author.lane,
            labels=record.author.labels,
            changes=changes,
            changes_total=total,
        )
