"""One workspace: versions to read, and endings that commit at most once."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import anyio.to_thread
from msgspec import Struct, field

from twolane import RequestError, ServiceError
from twolane._errors import no_such_workspace
from twolane._result import Commit
from workspace.edits import clashing_paths, edits_for, summarise
from workspace.entry import Changes, Entry, Kind, Reads
from workspace.log import CHECKPOINT_EVERY, MANY_EDITS, Backing, Log, growth
from workspace.record import Author, Edit, Record
from workspace.scope import EVERYTHING, Scope
from workspace.snapshot import Snapshot
from workspace.stream import Taken
from workspace.turns import Turns
from workspace.version import Version

MAX_PATHS = 1_000_000
DELETE = "delete"  # the action of the commit that empties a workspace for good
_CLOCK_SKEW_S = 1


class Ending(Struct, frozen=True, kw_only=True):
    """A job's or a direct write's bid to end. Of all bids under one `key`, one is ever stored."""

    key: str
    author: Author
    note: bytes = b""
    base_version: int = 0
    life: int | None = None  # of the snapshot that a job read
    edits: list[Edit] = []
    reads: Reads = field(default_factory=Reads)
    set_aside: bool = False
    cached: list[str] = []
    can_wait: bool = False  # whether it should give way while it is another job's turn
    since_s: float | None = None  # no earlier bid under this key is older
    # Asked if records since then were dropped, so that the log itself may no longer know.
    has_ended: Callable[[], Awaitable[object]] | None = None


class Ended(Struct, frozen=True):
    """The bid that won, which may be another process's. One that was dropped has no note."""

    note: bytes
    commit: Commit | None


class Clash(Struct, frozen=True):
    paths: list[str]


class Workspace:
    def __init__(self, name: str, backing: Backing) -> None:
        self.name = name
        self.log = Log(name, backing)
        self.turns = Turns(self.log)

    async def snapshot(
        self,
        at: int | None = None,
        files: Mapping[str, Entry] | None = None,
        scope: Scope = EVERYTHING,
    ) -> Snapshot:
        tree, log = await self.version(at, scope), self.log
        cached = frozenset(filter(scope.allows, log.cached))
        life = log.floor.deleted_at
        return Snapshot(self.name, tree.number, tree, log.backing.blobs, files, cached, life)

    @property
    def exists(self) -> bool:
        """As of the last reading of its log."""
        floor = self.log.floor
        return self.log.head.version > (floor.version if floor.is_deletion else 0)

    async def require_existence(self) -> None:
        await self.log.refresh()
        async with self.log.lock:  # it may be half way through reading from a new start
            if not self.exists:
                raise no_such_workspace(self.name)

    def was_deleted_since(self, version: int, life: int) -> bool:
        """As of the last reading of its log. A deletion is a commit first, and then a floor."""
        log = self.log
        return log.floor.deleted_at > life or (
            version < log.head.version
            and any(
                each.author.action == DELETE
                for each in log.shelf.commits(log.head.version, version)
            )
        )

    async def version(
        self, at: int | None = None, scope: Scope = EVERYTHING, *, with_history: bool = False
    ) -> Version:
        log = self.log
        await log.refresh(whole=with_history)
        if at is not None and at < log.start.version:
            await log.refresh(whole=True)
        if log.lock.locked():  # it may be half way through reading from a new start
            async with log.lock:
                pass
        oldest, newest = max(log.floor.version, log.start.version), log.head.version
        if at is not None and not oldest <= at <= newest:
            kept = f"it has {oldest} to {newest}" if oldest else f"its newest is {newest}"
            raise RequestError("unknown_version", f"{self.name} has no version {at}: {kept}.")
        return Version(log.shelf, newest if at is None else at, scope)

    async def edits_for(self, changes: Changes, base: Version) -> list[Edit]:
        if len(changes) > MANY_EDITS:
            return await anyio.to_thread.run_sync(_edits_by_reader, changes, base)
        return _edits_by_reader(changes, base)

    async def ended(self, key: str, since_s: float | None = None) -> Ended | None:
        async with self.log.lock:
            await self.log.catch_up()
            return await self._known_ending(key, since_s)

    async def end(self, ending: Ending) -> Ended | Clash:
        """Store the ending, with its edits as the next version, unless they clash."""
        committed, log = [] if ending.set_aside else ending.edits, self.log
        async with log.lock:
            while True:
                if earlier := await self._known_ending(ending.key, ending.since_s):
                    return earlier
                if (
                    _reaches(log.floor.time_s, ending.since_s)
                    and ending.has_ended
                    and await ending.has_ended()
                ):
                    return Ended(b"", None)
                if committed and (paths := self._obstacles(ending)):
                    return Clash(paths)
                try:
                    record = await log.append(
                        ending.key,
                        ending.edits,
                        author=ending.author,
                        note=ending.note,
                        set_aside=ending.set_aside,
                        cached=[path for path in ending.cached if path not in log.cached],
                    )
                    break
                except Taken:
                    await log.catch_up()
        await self._checkpoint_if_due(record)
        return self._as_ended(record, committed)

    def _obstacles(self, ending: Ending) -> list[str]:
        log = self.log
        if log.path_count + growth(ending.edits) > MAX_PATHS:
            raise RequestError(
                "too_many_files", f"A workspace holds at most {MAX_PATHS:,} files and directories."
            )
        if ending.life is not None and self.was_deleted_since(ending.base_version, ending.life):
            return [ending.edits[0].path]
        written = (edit.path for edit in ending.edits)
        if ending.can_wait and (reserved := self.turns.reserved_from(ending.key, written)):
            return reserved
        if ending.base_version == log.head.version:
            return []
        if ending.base_version < max(log.start.version, log.floor.version):
            return [ending.edits[0].path]  # what happened since can no longer be told
        later = log.shelf.edits_between(ending.base_version, log.head.version)
        base = Version(log.shelf, ending.base_version)
        news = (edit for edit in later if not _makes_directory_again(edit, base))
        return clashing_paths(ending.edits, ending.reads, news)

    async def _known_ending(self, key: str, since_s: float | None) -> Ended | None:
        log = self.log
        if not log.is_whole and _reaches(log.start.time_s, since_s):
            await log.catch_up(whole=True)
        if (sequence := log.shelf.ending_sequence(key)) is None:
            return None
        record = await log.record_at(sequence)
        return (
            self._as_ended(record, await log.committed_edits(record))
            if record
            else Ended(b"", None)
        )

    async def _checkpoint_if_due(self, record: Record) -> None:
        log = self.log
        # A large tree is written out less often, so that the cost for each record stays flat.
        if record.number % (CHECKPOINT_EVERY * (1 + log.path_count // 50_000)) == 0:
            tree = Version(log.shelf, log.head.version)
            with suppress(ServiceError):  # without it, a new worker only has more to read
                await log.backing.checkpoints.write(
                    self.name, "recent", log.head, tree, sorted(log.cached), []
                )

    def _as_ended(self, record: Record, committed: list[Edit]) -> Ended:
        if not committed:
            return Ended(record.note, None)
        changes, total = summarise(committed)
        commit = Commit(
            workspace=self.name, version=record.version, changes=changes, changes_total=total
        )
        return Ended(record.note, commit)


def _makes_directory_again(edit: Edit, base: Version) -> bool:
    """Jobs that each made the same directory all commit it, and only the first changes anything."""
    before = base.entry(edit.path) if edit.leaves_directory else None
    return before is not None and before.kind is Kind.DIRECTORY


def _reaches(time_s: float, since_s: float | None) -> bool:
    return since_s is not None and time_s > since_s - _CLOCK_SKEW_S


def _edits_by_reader(changes: Changes, visible: Version) -> list[Edit]:
    """Whether a write changes anything must not give away what is hidden from its writer."""
    if visible.scope is EVERYTHING:
        return edits_for(changes, visible)
    changes = {path: entry for path, entry in changes.items() if entry or visible.entry(path)}
    seeming = {
        edit.path: edit
        for edit in edits_for(changes, visible)
        if not (edit.of_directory and visible.scope.leads_into(edit.path))
    }
    real = {edit.path: edit for edit in edits_for(changes, visible.whole())}
    return [edit for _, edit in sorted((seeming | real).items())]
