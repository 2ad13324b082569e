"""Finds jobs in the index, newest first."""

import asyncio
import math
from typing import Any

import anyio
import msgspec

from router.accepted import Accepted
from router.admission import check_name
from router.control import Order, ask_worker
from router.job_index import BOTH, Tables, ending_of
from router.principal import Principal
from router.storage import Storage
from twolane import JobInfo, RequestError, Result, Status
from twolane._messages import HistoryRequest

EVERYONE = "*"
UNFINISHED = "unfinished"
STATUSES = (UNFINISHED, *(each.value for each in Status if each.ended))
_QUERY = """
    SELECT jobs.principal, jobs.id, jobs.sequence, jobs.time_s, language, workspace, labels,
        preview, status, lane, latency_ms, cpu_ms
    FROM jobs INDEXED BY jobs_in_order
    -- An id comes free when its job is dropped, so a result may be that of an earlier job.
    LEFT JOIN results ON results.principal = jobs.principal AND results.id = jobs.id
        AND results.time_s >= jobs.time_s - 60
    WHERE jobs.principal IN (SELECT value FROM json_each(?)) AND jobs.time_s > ? AND jobs.time_s < ?
"""


def principals_seen_by(viewer: Principal, wanted: str | None, storage: Storage) -> list[Principal]:
    """By default only itself. `*` stands for all that it may see."""
    if wanted == EVERYONE:
        return storage.principals if viewer.key.is_admin else [viewer]
    if wanted in (None, viewer.name):
        return [viewer]
    if not viewer.key.is_admin:
        raise viewer.key.refusal("see what others did")
    if (found := storage.roster.principals.get(check_name("principal", wanted))) is None:
        raise RequestError("unknown_key", f"{wanted} has no key. See `twolane keys list`.")
    return [found]


class JobSearch:
    def __init__(self, storage: Storage, viewer: Principal, request: HistoryRequest) -> None:
        if request.status not in (None, *STATUSES):
            raise RequestError("invalid_request", f"A status is one of {', '.join(STATUSES)}.")
        self.unsearched = 0  # about how many older jobs there was no time for
        self._storage = storage
        self._index = storage.job_index
        self._request = request
        self._principals = principals_seen_by(viewer, request.principal, storage)

    async def run(self, within_s: float = math.inf) -> list[JobInfo]:
        index, deadline = self._index, anyio.current_time() + within_s
        await index.look(self._principals)
        rows: list[Any] = []
        asked = self._request
        tables: Tables = BOTH if asked.search or asked.status or asked.lane else ("jobs",)
        before_s = asked.before_s or math.inf
        while True:
            since_s = await index.whole_since_s(self._principals, tables)
            if since_s < before_s:
                rows += await self._matching(since_s, before_s, asked.limit - len(rows))
                before_s = math.nextafter(since_s, math.inf)
            if len(rows) == asked.limit or not since_s:
                break
            if anyio.current_time() > deadline:
                self.unsearched = index.unread(self._principals)
                break
            await index.read_on(self._principals, tables)
        return await asyncio.gather(*(self._described(*row) for row in rows))

    async def _matching(self, since_s: float, before_s: float, limit: int) -> list[Any]:
        request, names = self._request, [each.name for each in self._principals]
        tests: list[tuple[str, str | None]] = [
            (f"coalesce(status, '{UNFINISHED}') = ?", request.status),
            ("lane = ?", request.lane),
            ("workspace = ?", request.workspace),
            *(
                ("instr(jobs.words || ' ' || coalesce(results.words, ''), ?)", word)
                for word in request.search.casefold().split()
            ),
        ]
        given = [(test, value) for test, value in tests if value is not None]
        query = " AND ".join([_QUERY, *(test for test, _ in given)])
        return await self._index.rows(
            f"{query} ORDER BY jobs.time_s DESC LIMIT ?",
            *(msgspec.json.encode(names).decode(), since_s, before_s),
            *(value for _, value in given),
            limit,
        )

    async def _described(
        self, principal: str, job_id: str, sequence: int, time_s: float, *rest: Any
    ) -> JobInfo:
        language, workspace, labels, preview, status, lane, latency_ms, cpu_ms = rest
        owner = self._storage.roster.principals[principal]
        if status is None and (stored := await owner.result(job_id)):  # not yet in the index
            status, lane, latency_ms, cpu_ms = ending_of(msgspec.json.decode(stored, type=Result))
        elif status is None:
            accepted = Accepted(owner, job_id, sequence, b"", time_s)
            answer = await ask_worker(self._storage.connection, accepted, Order("status"))
            status = Status.QUEUED if answer is None else Status.RUNNING
        return JobInfo(
            id=job_id,
            principal=principal,
            accepted_s=time_s,
            status=Status(status),
            language=language,
            preview=preview,
            workspace=workspace,
            labels=msgspec.json.decode(labels),
            lane=lane,
            latency_ms=latency_ms,
            cpu_ms=cpu_ms,
        )
