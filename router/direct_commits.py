"""Commits made for a client directly, not by a job. All of them pass the same checks here."""

import uuid
from collections.abc import Awaitable, Callable

from router.admission import check_labels, check_name
from router.principal import Principal
from router.storage import Storage
from twolane import RequestError
from twolane._messages import CommitRequest, Written
from workspace.entry import Changes
from workspace.record import Author, Edit
from workspace.version import Version
from workspace.workspace import Ended, Ending


async def commit_directly(
    storage: Storage,
    principal: Principal,
    request: CommitRequest,
    action: str,
    propose: Callable[[Version], Awaitable[Changes]],
    *,
    from_kept_versions: bool = False,
) -> Written:
    """`propose` gets the newest version, and is asked again if another commit gets in first."""
    workspace = storage.store.workspace(check_name("workspace", request.workspace))
    check_labels(request.labels)
    key = f"{principal.name}/write/{check_name('id', request.id or uuid.uuid4().hex)}"
    author = Author(principal.name, labels=request.labels, action=action)
    if not (scope := principal.key.scope_of(workspace.name)):
        raise principal.key.refusal(f"write to {workspace.name}", f"--write {workspace.name}")
    async with storage.store.collector.writing() as sweeping:
        while not isinstance(ended := await workspace.ended(key), Ended):
            base = await workspace.version(scope=scope)
            edits = await workspace.edits_for(await propose(base), base)
            principal.key.check_writes(workspace.name, edits)
            if not edits:
                return Written(None)
            if sweeping or not from_kept_versions:
                await _secure_chunks(storage, edits, anew=sweeping)
            ending = Ending(key=key, author=author, base_version=base.number, edits=edits)
            if isinstance(stored := await workspace.end(ending), Ended) and stored.commit:
                where = {"workspace": workspace.name, "version": stored.commit.version}
                await storage.audit.note(
                    principal.name, "commit", action, labels=request.labels, **where
                )
                return Written(stored.commit)
    return Written(ended.commit)


async def _secure_chunks(storage: Storage, edits: list[Edit], *, anew: bool) -> None:
    for name in {name for edit in edits if edit.entry for name in edit.entry.content.chunks}:
        if not await storage.store.blobs.secure(name, anew=anew):
            raise RequestError(
                "chunk_collected",
                "`ws gc` removed part of this before it was committed. Send it again.",
            )
