"""Answers requests that make a commit out of a workspace's past, or end the workspace."""

import math
import uuid
from typing import TypeVar

import anyio.to_thread

from router.admission import check_name
from router.direct_commits import commit_directly
from router.principal import Principal
from router.storage import Storage
from twolane import RequestError
from twolane._errors import no_such_workspace
from twolane._messages import ApplyRequest, CommitRequest, ForkRequest, RevertRequest, Written
from workspace import history
from workspace.entry import Changes
from workspace.log import edits_in
from workspace.merging import carried_over
from workspace.paths import ancestors_of
from workspace.pruning import prune, set_aside_records
from workspace.record import Author, Edit
from workspace.scope import EVERYTHING
from workspace.version import Version
from workspace.workspace import DELETE, Ending

T = TypeVar("T")


class RevisionDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._store = storage.store
        self._principal = principal

    async def revert(self, request: RevertRequest) -> Written:
        if (request.to is None) == (request.job is None):
            raise RequestError("invalid_request", "Revert either `to` a version, or one `job`.")
        if request.job is None and request.principal is not None:
            raise RequestError("invalid_request", "`principal` says whose `job`, so give one.")

        async def to_version(newest: Version) -> Changes:
            workspace = self._store.workspace(request.workspace)
            target = await workspace.version(request.to, newest.scope, with_history=True)
            changes = target.changes_since(newest.number)
            # A directory that the reader sees empty may still hold what is hidden.
            return {path: entry for path, entry in changes.items() if newest.scope.allows(path)}

        async def of_job(newest: Version) -> Changes:
            workspace = self._store.workspace(request.workspace)
            whole = await workspace.version(newest.number, newest.scope, with_history=True)
            wanted = history.Filter(job=request.job)
            found = await anyio.to_thread.run_sync(
                lambda: list(history.commits(whole, workspace.log.floor.version, wanted))
            )
            newest_of = {each.principal: each for each in reversed(found)}
            if not (commit := self._meant(request, newest_of)):
                raise RequestError(
                    "unknown_job", f"The {_job_in(request)} has no commit in {workspace.name}."
                )
            if _is_partly_hidden(whole.at(commit.version)):
                raise self._principal.key.refusal(
                    f"revert the {_job_in(request)}, which also changed paths that it cannot read",
                    f"--write {workspace.name}",
                )
            before = whole.at(commit.version - 1)
            undoing = [
                Edit(edit.path, edit.effect, before.entry(edit.path), before=edit.entry)
                for edit in history.edits_of(whole.at(commit.version))
            ]
            undoing = _sparing_used_directories(undoing, newest)
            return await self._carried(undoing, newest, action, force=request.force)

        if request.job is None:
            action, propose = f"revert to version {request.to}", to_version
        else:
            action, propose = f"revert of {_job_in(request)}", of_job
        return await commit_directly(
            self._storage, self._principal, request, action, propose, from_kept_versions=True
        )

    async def apply(self, request: ApplyRequest) -> Written:
        action, key = f"apply of {_job_in(request)}", self._principal.key
        if request.principal not in (None, key.name) and not key.is_admin:
            raise key.refusal("apply the changes of another's job")

        async def propose(newest: Version) -> Changes:
            log = self._store.workspace(request.workspace).log
            await log.refresh(whole=True)
            newest_of = {
                author.principal: record
                for record in await set_aside_records(log)
                if (author := record.author)
                and author.job == request.job
                and (key.is_admin or author.principal == key.name)
            }
            if not (record := self._meant(request, newest_of)):
                raise RequestError(
                    "unknown_job", f"The {_job_in(request)} set no changes aside in {log.name}."
                )
            edits = await edits_in(record, self._store.blobs)
            return await self._carried(edits, newest, action, force=request.force)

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

        written = await commit_directly(self._storage, self._principal, request, DELETE, propose)
        workspace = self._store.workspace(name)
        emptied = written.commit.version if written.commit else (await workspace.version()).number
        if not emptied:
            raise no_such_workspace(name)
        if not written.commit:
            # A floor stands at a record, and `gc` may have dropped the last one.
            author = Author(key.name, action=DELETE)
            await workspace.end(Ending(key=f"{key.name}/delete/{uuid.uuid4().hex}", author=author))
            await self._storage.audit.note(key.name, "commit", DELETE, workspace=name)
        await prune(workspace.log, emptied, math.inf, deleting=True)
        return Written(None)

    def _meant(self, request: RevertRequest | ApplyRequest, by_principal: dict[str, T]) -> T | None:
        """Each principal has its own job ids, so one id may name several jobs."""
        if request.principal is not None:
            return by_principal.get(request.principal)
        if self._principal.name in by_principal:
            return by_principal[self._principal.name]
        if len(by_principal) > 1:
            raise RequestError(
                "ambiguous_job",
                f"Several principals have a job {request.job} in {request.workspace}: "
                f"{', '.join(sorted(by_principal))}. Say whose with --principal.",
            )
        return next(iter(by_principal.values()), None)

    async def _carried(
        self, edits: list[Edit], onto: Version, action: str, *, force: bool
    ) -> Changes:
        changes, clashes = await carried_over(edits, onto, self._store.blobs)
        if clashes and not force:
            earlier = await anyio.to_thread.run_sync(_version_made_by, action, onto)
            cause = (
                f"The {action} was already made, as version {earlier}"
                if earlier
                else f"Later commits changed {', '.join(map(repr, clashes[:5]))} in ways that clash"
            )
            raise RequestError(
                "conflict",
                f"{cause}, so nothing was committed. Force it to overwrite what is there.",
            )
        return changes


def _job_in(request: RevertRequest | ApplyRequest) -> str:
    job = f"job {check_name('id', request.job)}"
    if request.principal is None:
        return job
    return f"{job} of {check_name('principal', request.principal)}"


def _version_made_by(action: str, newest: Version) -> int | None:
    heads = newest.shelf.commits(newest.number, 0)
    made = (each.version for each in heads if each.author.action == action)
    return next((each for each in made if history.edits_of(newest.at(each))), None)


def _is_partly_hidden(commit: Version) -> bool:
    """A directory made or removed on the way to what the reader sees hides nothing."""
    if commit.scope is EVERYTHING:
        return False
    seen = {edit.path for edit in history.edits_of(commit)}
    on_the_way = {above for path in seen for above in ancestors_of(path)}
    return any(
        edit.path not in seen and not (edit.of_directory and edit.path in on_the_way)
        for edit in history.edits_of(commit.whole())
    )


def _sparing_used_directories(undoing: list[Edit], newest: Version) -> list[Edit]:
    """A directory that the job made stays if others have since put something in it."""
    removed = {edit.path for edit in undoing if edit.entry is None}
    for edit in sorted(undoing, key=lambda edit: edit.path, reverse=True):  # children first
        children = newest.whole().children(edit.path) if edit.path in removed else {}
        if any(f"{edit.path}/{name}" not in removed for name in children):
            removed.discard(edit.path)
    return [edit for edit in undoing if edit.entry or edit.path in removed]
