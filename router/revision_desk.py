"""Answers requests that make a commit out of a workspace's past, or end the workspace."""

import math

from router.admission import check_name
from router.direct_commits import commit_directly
from router.principal import Principal
from router.storage import Storage
from twolane import RequestError
from twolane._messages import ApplyRequest, CommitRequest, ForkRequest, RevertRequest, Written
from workspace import history
from workspace.entry import Changes
from workspace.log import edits_in
from workspace.merging import carried_over
from workspace.pruning import prune, set_aside_records
from workspace.record import Edit
from workspace.scope import EVERYTHING
from workspace.version import Version


class RevisionDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._store = storage.store
        self._principal = principal

    async def revert(self, request: RevertRequest) -> Written:
        if (request.to is None) == (request.job is None):
            raise RequestError("invalid_request", "Revert either `to` a version, or one `job`.")

        async def to_version(newest: Version) -> Changes:
            workspace = self._store.workspace(request.workspace)
            target = await workspace.version(request.to, newest.scope, with_history=True)
            changes = target.changes_since(newest.number)
            # A directory that the reader sees empty may still hold what is hidden.
            return {path: entry for path, entry in changes.items() if newest.scope.allows(path)}

        async def of_job(newest: Version) -> Changes:
            workspace = self._store.workspace(request.workspace)
            whole = await workspace.version(newest.number, newest.scope, with_history=True)
            found = history.commits(
                whole, workspace.log.floor.version, history.Filter(job=request.job)
            )
            if not (commit := next(found, None)):
                raise RequestError(
                    "unknown_job", f"The job {request.job} has no commit in {workspace.name}."
                )
            before = whole.at(commit.version - 1)
            undoing = [
                Edit(edit.path, edit.effect, before.entry(edit.path), before=edit.entry)
                for edit in history.edits_of(whole.at(commit.version))
            ]
            return await self._carried(
                _sparing_used_directories(undoing, newest), newest, force=request.force
            )

        if request.job is None:
            action, propose = f"revert to version {request.to}", to_version
        else:
            action, propose = f"revert of job {check_name('id', request.job)}", of_job
        return await commit_directly(
            self._storage, self._principal, request, action, propose, from_kept_versions=True
        )

    async def apply(self, request: ApplyRequest) -> Written:
        async def propose(newest: Version) -> Changes:
            log = self._store.workspace(request.workspace).log
            await log.refresh(whole=True)
            for record in reversed(await set_aside_records(log)):
                author = record.author
                is_its_own = author and (
                    self._principal.key.is_admin or author.principal == self._principal.name
                )
                if author and is_its_own and author.job == request.job:
                    edits = await edits_in(record, self._store.blobs)
                    return await self._carried(edits, newest, force=request.force)
            raise RequestError(
                "unknown_job", f"The job {request.job} set no changes aside in {log.name}."
            )

        action = f"apply of job {check_name('id', request.job)}"
        return await commit_directly(self._storage, self._principal, request, action, propose)

    async def fork(self, request: ForkRequest) -> Written:
        source = self._store.workspace(check_name("workspace", request.source))
        scope = self._principal.key.readable(source.name)
        at = (await source.version(request.at)).number

        async def propose(newest: Version) -> Changes:
            if next(newest.whole().children_after("", ""), None):
                raise RequestError("workspace_exists", f"{request.workspace} already holds files.")
            if not (entries := dict((await source.version(at, scope)).walk())):
                raise RequestError("unknown_path", f"There is nothing in {source.name} to fork.")
            return dict(entries)

        action = f"fork of {source.name} at version {at}"
        return await commit_directly(
            self._storage, self._principal, request, action, propose, from_kept_versions=True
        )

    async def delete(self, request: CommitRequest) -> Written:
        name, key = check_name("workspace", request.workspace), self._principal.key
        if key.scope_of(name, to_write=True) is not EVERYTHING:
            raise key.refusal(f"delete {name}", f"--write {name}")

        async def propose(newest: Version) -> Changes:
            return dict.fromkeys(newest.children(""))

        written = await commit_directly(self._storage, self._principal, request, "delete", propose)
        workspace = self._store.workspace(name)
        emptied = written.commit.version if written.commit else (await workspace.version()).number
        if not emptied:
            raise RequestError("unknown_workspace", f"There is no workspace {name}.")
        await prune(workspace.log, emptied, math.inf, deleting=True)
        return Written(None)

    async def _carried(self, edits: list[Edit], onto: Version, *, force: bool) -> Changes:
        changes, clashes = await carried_over(edits, onto, self._store.blobs)
        if clashes and not force:
            raise RequestError(
                "conflict",
                f"Later commits changed {', '.join(map(repr, clashes[:5]))} in ways that clash, so "
                "nothing was committed. Force it to overwrite them.",
            )
        return changes


def _sparing_used_directories(undoing: list[Edit], newest: Version) -> list[Edit]:
    """A directory that the job made stays if others have since put something in it."""
    removed = {edit.path for edit in undoing if edit.entry is None}
    for edit in sorted(undoing, key=lambda edit: edit.path, reverse=True):  # children first
        children = newest.whole().children(edit.path) if edit.path in removed else {}
        if any(f"{edit.path}/{name}" not in removed for name in children):
            removed.discard(edit.path)
    return [edit for edit in undoing if edit.entry or edit.path in removed]
