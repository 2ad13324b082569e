"""Keeps a sandbox and its workspace in step: its changes go out, and others' commits come in."""

import uuid
from collections.abc import Awaitable, Callable, Iterable

import anyio

from router.masking import Mask, MaskedContents
from router.principal import Principal
from router.sandboxes.box import Box, BoxLost, Plan
from router.sandboxes.records import SandboxRecord
from router.storage import Storage
from twolane import Commit, RequestError
from twolane._result import RefusedHost, Uncommitted
from twolane._sandbox_types import SetAside, Step
from workspace.entry import DIRECTORY, Entry
from workspace.merging import with_befores
from workspace.paths import ancestors_of
from workspace.record import Author, Edit
from workspace.snapshot import Snapshot
from workspace.version import Version
from workspace.workspace import Clash, Ended, Ending

_MOST_NAMED = 50


class Steps:
    def __init__(
        self,
        storage: Storage,
        principal: Principal,
        record: SandboxRecord,
        box: Box,
        plan: Plan,
        mask: Mask | None,
        save: Callable[[], Awaitable[None]],
    ) -> None:
        self._storage = storage
        self._principal = principal
        self._info, self._progress = record.info, record.progress
        self._workspace = storage.store.workspace(record.info.workspace)
        self._box = box
        self._plan = plan
        self._mask = mask
        self._save = save
        self._lock = anyio.Lock(fast_acquire=True)
        # What the caller has yet to be told.
        self._set_aside: list[SetAside] = []
        self._uncommitted: list[Uncommitted] = []

    @property
    def _id(self) -> str:
        return f"{self._info.id}-{self._progress.steps}"

    async def load(self) -> None:
        """Fill a new container."""
        snapshot = await self._workspace.snapshot(scope=self._principal.key.readable(self._name))
        await self._box.receive(snapshot.walk(), snapshot.contents)
        progress = self._progress
        progress.version, progress.life, progress.missed = snapshot.version, snapshot.life, []

    async def catch_up(self) -> None:
        if (await self._workspace.version()).number != self._progress.version:
            await self.take_quietly()

    async def take_quietly(self) -> None:
        """A step that no caller waits for. The next one's caller hears what went wrong in it."""
        async with self._lock:
            await self._exchange()

    async def take(self) -> Step:
        async with self._lock:
            commit = await self._exchange()
            egress = self._plan.egress
            step = Step(
                id=self._id,
                commit=commit,
                set_aside=self._set_aside,
                uncommitted=self._uncommitted,
                refused_hosts=[
                    RefusedHost(host=self._masked(each.host), message=self._masked(each.message))
                    for each in egress.refused
                ],
            )
            self._set_aside, self._uncommitted, egress.refused = [], [], []
        for refused in step.refused_hosts:
            await self._note("refusal", refused.message)
        return step

    @property
    def _name(self) -> str:
        return self._workspace.name

    async def _exchange(self) -> Commit | None:
        # Shielded, or a commit could be stored of which the sandbox never learns.
        with anyio.CancelScope(shield=True):
            self._progress.steps += 1
            base = await self._base()
            edits, held = await self._permitted_edits(base)
            commit, aside = await self._commit(edits, base)
            await self._box.settle(held)
            await self._take_in(commit, edits, aside)
            if edits:
                await self._save()
        return commit

    async def _base(self) -> Snapshot:
        progress, scope = self._progress, self._principal.key.readable(self._name)
        await self._workspace.log.refresh()
        if self._workspace.was_deleted_since(progress.version, progress.life):
            raise BoxLost("its workspace was deleted")
        try:
            base = await self._workspace.snapshot(progress.version, scope=scope)
        except RequestError:
            raise BoxLost("the version that it held was dropped") from None
        if self._mask:
            base.contents = MaskedContents(base.contents, self._mask)
        return base

    async def _permitted_edits(self, base: Snapshot) -> tuple[list[Edit], list[str]]:
        """And the paths that may not be committed."""
        assert isinstance(base.base, Version)
        collected = await self._box.collect(base)
        self._tell_of(collected.left_out, "ignored")
        if collected.error:
            self._tell_of([collected.error.message], collected.error.code)
        writable = self._principal.key.scope_of(self._name, to_write=True)
        edits, held = [], list[tuple[str, str]]()
        for edit in await self._workspace.edits_for(collected.changes, base.base):
            if isinstance(base.contents, MaskedContents) and base.contents.path_with_secret([edit]):
                held.append((edit.path, "holds_secret"))
            elif writable.first_forbidden([edit]):
                # Removing a directory removes what is hidden in it, whose names must stay hidden.
                held += [(edit.path, "denied")] if edit.entry or base.entry(edit.path) else []
            else:
                edits.append(edit)
        for path, reason in held[:_MOST_NAMED]:
            self._tell_of([path], reason)
        if held:
            await self._note("refusal", f"{held[0][0]!r} was not committed: {held[0][1]}")
        return edits, [path for path, _ in held]

    async def _commit(self, edits: list[Edit], base: Snapshot) -> tuple[Commit | None, list[Edit]]:
        """Returns what was set aside too."""
        missed = set(self._progress.missed)
        edits, aside = _parted(edits, lambda it: it.path in missed and not it.leaves_directory)
        commit = None
        while edits:
            ended = await self._end(edits, set_aside=False)
            if isinstance(ended, Ended):
                commit = ended.commit
                break
            rest, clashing = _parted(edits, _touching(ended))
            edits, aside = (rest, aside + clashing) if clashing else ([], aside + edits)
        if commit:
            await self._note("commit", f"{commit.changes_total} changed", version=commit.version)
        if aside:
            aside.sort(key=lambda edit: edit.path)
            await self._end(with_befores(aside, base.base), set_aside=True)
            named = (edit.path for edit in aside[: _MOST_NAMED - len(self._set_aside)])
            self._set_aside += (SetAside(path=path[:300], step=self._id) for path in named)
            await self._note("sandbox", f"set aside {aside[0].path!r}, of {len(aside)} in all")
        return commit, aside

    async def _end(self, edits: list[Edit], *, set_aside: bool) -> Ended | Clash:
        info, progress = self._info, self._progress
        labels = info.labels | {"sandbox": info.id, "step": str(progress.steps)}
        return await self._workspace.end(
            Ending(
                key=f"{self._principal.name}/step/{uuid.uuid4().hex}",
                author=Author(self._principal.name, self._id, "heavy", labels),
                base_version=progress.version,
                life=progress.life,
                edits=edits,
                set_aside=set_aside,
            )
        )

    async def _take_in(self, commit: Commit | None, own: list[Edit], aside: list[Edit]) -> None:
        """The sandbox keeps its own side of a clash, until either side changes that path again."""
        progress, scope = self._progress, self._principal.key.readable(self._name)
        # No further than its own commit: a later one may have changed the same paths.
        target = await self._workspace.version(commit.version if commit else None, scope)
        changes = {path: target.entry(path) for path in progress.missed}
        if target.number > progress.version + bool(commit):
            changes |= target.changes_since(progress.version)
        own_paths = {edit.path for edit in own}
        in_the_way = {edit.path for edit in aside if edit.entry and not edit.leaves_directory}
        changes = {
            path: entry
            for path, entry in changes.items()
            if path not in own_paths and in_the_way.isdisjoint(ancestors_of(path))
        }
        blobs = self._storage.store.blobs
        progress.missed = await self._box.receive(_in_order(changes), blobs) if changes else []
        progress.missed = [path for path in progress.missed if path in changes]
        progress.version = target.number

    def _tell_of(self, paths: Iterable[str], reason: str) -> None:
        named = (Uncommitted(path=self._masked(path)[:300], reason=reason) for path in paths)
        self._uncommitted = [*self._uncommitted, *named][-_MOST_NAMED:]

    def _masked(self, text: str) -> str:
        return str(self._mask.json(text)) if self._mask else text

    async def _note(self, event: str, detail: str, **fields: int) -> None:
        await self._storage.audit.note(
            self._principal.name,
            event,
            self._masked(detail)[:300],
            job=self._id,
            workspace=self._name,
            **fields,
        )


def _parted(edits: list[Edit], is_apart: Callable[[Edit], bool]) -> tuple[list[Edit], list[Edit]]:
    return [it for it in edits if not is_apart(it)], [it for it in edits if is_apart(it)]


def _touching(clash: Clash) -> Callable[[Edit], bool]:
    theirs = set(clash.paths)
    above_theirs = {above for path in theirs for above in ancestors_of(path)}
    return lambda edit: (
        edit.path in theirs
        or not theirs.isdisjoint(ancestors_of(edit.path))
        or (edit.path in above_theirs and not edit.leaves_directory)
    )


def _in_order(changes: dict[str, Entry | None]) -> list[tuple[str, Entry | None]]:
    """Removals from the leaves up, then entries from the root down."""
    entries = {path: entry for path, entry in changes.items() if entry}
    parents = {above: DIRECTORY for path in entries for above in ancestors_of(path)}
    removed = sorted(changes.keys() - entries.keys(), reverse=True)
    return [*((path, None) for path in removed), *sorted((parents | entries).items())]
