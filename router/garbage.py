"""`ws gc`: drops old history when told to, and then the chunks that nothing names."""

import math
import time
from contextlib import aclosing, suppress

from router.accepted import Accepted
from router.admission import check_name, parse_job, unwrapped
from router.job_cleaner import first_unfinished
from router.storage import Storage
from twolane import Collected, RequestError
from twolane._messages import CollectRequest
from workspace.pruning import prune

_CLOCK_SKEW_S = 1


class _InUse:
    """What sandboxes, and jobs that have not ended, may still read or write."""

    def __init__(self) -> None:
        self.since_s: dict[str, float] = {}
        self.version: dict[str, int] = {}

    async def survey(self, storage: Storage) -> None:
        for principal in storage.principals:
            for sandbox in await storage.sandboxes.all(principal.name):
                if sandbox.info.state != "lost":
                    name, held = sandbox.info.workspace, sandbox.progress.version
                    self.version[name] = min(self.version.get(name, held), held)
            first = await first_unfinished(principal)
            async with aclosing(
                principal.jobs.replay_all(principal.public("jobs.>"), first)
            ) as jobs:
                async for message in jobs:
                    with suppress(RequestError):
                        await self._note(storage, Accepted.stored_as(principal, message))

    async def _note(self, storage: Storage, accepted: Accepted) -> None:
        data = await unwrapped(accepted.data, accepted.principal.name, storage.attachments)
        job = parse_job(data, accepted.id)
        if not await accepted.principal.result(accepted.id):
            name = job.workspace or ""
            self.since_s[name] = min(
                self.since_s.get(name, math.inf), accepted.time_s - _CLOCK_SKEW_S
            )
            if job.at is not None:
                self.version[name] = min(self.version.get(name, job.at), job.at)


async def collect(storage: Storage, request: CollectRequest) -> Collected:
    if min(request.keep or 0, request.keep_days or 0, request.grace_s) < 0:
        raise RequestError("invalid_request", "What to keep cannot be less than 0.")
    if (named := request.workspace) is not None:
        await storage.store.workspace(check_name("workspace", named)).require_existence()
    began_s, in_use, commits = time.time(), _InUse(), 0
    await in_use.survey(storage)
    if request.keep is not None or request.keep_days is not None:
        names = await storage.store.names() if named is None else [named]
        for name in names:
            workspace = storage.store.workspace(name)
            through = (await workspace.version()).number - (request.keep or 0)
            before_s = min(
                began_s - (request.keep_days or 0) * 86400, in_use.since_s.get(name, math.inf)
            )
            commits += await prune(
                workspace.log, min(through, in_use.version.get(name, through)), before_s
            )
    older_than_s = min([began_s - request.grace_s, *in_use.since_s.values()])
    chunks, size = await storage.store.collector.sweep(older_than_s)
    return Collected(commits=commits, chunks=chunks, bytes=size)
