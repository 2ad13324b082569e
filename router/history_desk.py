"""Answers requests that read a workspace's past."""

import bisect
import itertools
from collections.abc import Iterable
from typing import TypeVar

import anyio
import anyio.to_thread
import msgspec
from cachetools import TTLCache

from router.admission import check_name
from router.file_desk import PAGE_BYTES, stored_file
from router.principal import Principal
from router.storage import Storage
from twolane import BlameSpan, LogEntry, WorkspaceInfo
from twolane._announcements import listening
from twolane._messages import (
    BlameRequest,
    DiffPage,
    DiffRequest,
    LogPage,
    LogRequest,
    NamesRequest,
    StoredChange,
    WorkspacePage,
)
from workspace import history
from workspace.entry import Entry
from workspace.lines import lines_of, patch
from workspace.merging import same
from workspace.paths import clean_path
from workspace.scope import Scope
from workspace.version import Version
from workspace.workspace import Workspace

T = TypeVar("T")

_MAX_PAGE = 1000
_LONGEST_WAIT_S = 5
_MAX_PATCH_BYTES = 300_000
_OPEN_DIFFS = 8
_OPEN_DIFF_KEPT_S = 300


class HistoryDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._principal = principal
        # The paths of diffs with pages to come, or each page would cost as much as the whole.
        self._open_diffs: TTLCache[tuple[str, int, int, Scope], list[str]] = TTLCache(
            _OPEN_DIFFS, _OPEN_DIFF_KEPT_S
        )

    async def names(self, request: NamesRequest) -> WorkspacePage:
        store, key = self._storage.store, self._principal.key
        names = [
            name for name in await store.names() if name > request.after and key.scope_of(name)
        ]
        page = names[:_MAX_PAGE]
        found = [
            WorkspaceInfo(name=name, version=n) async for name, n in store.newest_versions(page)
        ]
        return WorkspacePage(found, page[-1] if len(names) > len(page) else None)

    async def log(self, request: LogRequest) -> LogPage:
        workspace = self._workspace(request.workspace)
        if request.wait:
            await self._wait_for_commit(workspace, request.after)
        newest = await self._version(workspace, request.at)
        after = max(request.after, oldest := workspace.log.floor.version)
        wanted = history.Filter(
            path=clean_path(request.path), job=request.job, labels=request.labels
        )
        found = itertools.islice(
            history.commits(newest, after, wanted), min(max(request.limit, 0), _MAX_PAGE)
        )
        commits: list[LogEntry] = await anyio.to_thread.run_sync(_page_of, found)
        return LogPage(commits, newest.number, oldest)

    async def diff(self, request: DiffRequest) -> DiffPage:
        workspace = self._workspace(request.workspace)
        await workspace.require_existence()
        new = await self._version(workspace, request.new)
        old_number = (
            max(new.number - 1, workspace.log.floor.version) if request.old is None else request.old
        )
        old = await self._version(workspace, old_number)
        path, changes, room = clean_path(request.path), [], PAGE_BYTES
        key = workspace.name, old.number, new.number, new.scope
        touched = self._open_diffs.pop(key, None) or await anyio.to_thread.run_sync(
            new.paths_touched_since, old.number
        )
        for place in range(bisect.bisect_right(touched, request.after), len(touched)):
            each = touched[place]
            if path and not f"{each}/".startswith(f"{path}/"):
                continue
            if same(before := old.entry(each), after := new.entry(each)):
                continue
            changes.append(await self._change(each, before, after, with_patch=request.patches))
            if (room := room - len(msgspec.json.encode(changes[-1]))) < 0:
                self._open_diffs[key] = touched
                return DiffPage(old.number, new.number, changes, each)
        return DiffPage(old.number, new.number, changes, None)

    async def blame(self, request: BlameRequest) -> list[BlameSpan]:
        workspace = self._workspace(request.workspace)
        version, oldest = await self._version(workspace, request.at), workspace.log.floor.version
        return await history.blame(
            version, oldest, clean_path(request.path), self._storage.store.blobs
        )

    def _workspace(self, name: str) -> Workspace:
        self._principal.key.readable(check_name("workspace", name))
        return self._storage.store.workspace(name)

    async def _version(self, workspace: Workspace, at: int | None) -> Version:
        return await workspace.version(
            at, self._principal.key.readable(workspace.name), with_history=True
        )

    async def _wait_for_commit(self, workspace: Workspace, after: int) -> None:
        with anyio.move_on_after(_LONGEST_WAIT_S) as waiting:
            while not waiting.cancel_called:
                async with listening(self._storage.connection, workspace.log.subject) as record:
                    with anyio.CancelScope(shield=True):
                        if (await workspace.version()).number > after:
                            return
                    await record
                await anyio.sleep(0.005)  # it was heard on its way to the disk

    async def _change(
        self, path: str, before: Entry | None, after: Entry | None, *, with_patch: bool
    ) -> StoredChange:
        text = None
        if with_patch:
            blobs = self._storage.store.blobs
            old, new = [await lines_of(each, blobs) if each else [] for each in (before, after)]
            if old is not None and new is not None:
                text = await anyio.to_thread.run_sync(patch, old, new)
        files = [
            stored_file(each, self._storage, self._principal) if each else None
            for each in (before, after)
        ]
        fits = text is not None and len(msgspec.json.encode(text)) <= _MAX_PATCH_BYTES
        return StoredChange(path, files[0], files[1], text if fits else None)


def _page_of(items: Iterable[T]) -> list[T]:
    page, room = [], PAGE_BYTES
    for item in items:
        page.append(item)
        if (room := room - len(msgspec.json.encode(item))) < 0:
            break
    return page
