"""Answers requests about the audit log and usage."""

import heapq
from collections import defaultdict
from collections.abc import AsyncIterator

from router.admission import check_name
from router.audit import EVENTS
from router.principal import Principal
from router.storage import Storage
from twolane import AuditEntry, RequestError, UsageTotal
from twolane._messages import (
    AuditRequest,
    UsageRequest,
)
from twolane._sandbox_types import is_sandbox_id

_MAX_ENTRIES = 100_000


class AuditDesk:
    def __init__(self, storage: Storage, principal: Principal) -> None:
        self._storage = storage
        self._principal = principal

    async def audit(self, request: AuditRequest) -> list[AuditEntry]:
        """The newest, oldest first."""
        if request.event not in (None, *EVENTS):
            raise RequestError("invalid_request", f"An event is one of {', '.join(EVENTS)}.")
        limit = min(max(request.limit, 1), _MAX_ENTRIES)
        newest: list[tuple[str, int, AuditEntry]] = []
        count = 0
        async for entry in self._entries(request.principal, request.since_s):
            if _is_wanted(entry, request):
                count += 1
                (heapq.heappush if len(newest) < limit else heapq.heappushpop)(
                    newest, (entry.time, count, entry)
                )
        return [entry for _, _, entry in sorted(newest)]

    async def usage(self, request: UsageRequest) -> list[UsageTotal]:
        kind, _, label = request.by.partition(":")
        if request.by not in ("principal", "workspace") and not (kind == "label" and label):
            raise RequestError(
                "invalid_request", "Usage is totalled by principal, workspace or label:NAME."
            )
        totals: dict[str | None, list[float]] = defaultdict(lambda: [0, 0, 0])
        async for entry in self._entries(request.principal, request.since_s):
            if entry.event in ("job", "sandbox"):
                total = totals[entry.labels.get(label) if label else getattr(entry, kind)]
                jobs = total[0] + (entry.event == "job")
                total[:] = jobs, total[1] + entry.cpu_ms, total[2] + entry.container_ms
        return [
            UsageTotal(
                group=group, jobs=int(jobs), cpu_ms=round(cpu, 3), container_ms=round(container, 3)
            )
            for group, (jobs, cpu, container) in sorted(
                totals.items(), key=lambda each: -each[1][1]
            )
        ]

    async def _entries(self, of: str | None, since_s: float) -> AsyncIterator[AuditEntry]:
        if not self._principal.key.is_admin:
            if of not in (None, self._principal.name):
                raise self._principal.key.refusal("see what others did")
            of = self._principal.name
        elif of is not None:
            check_name("principal", of)
        for principal in self._storage.principals:
            if of in (None, principal.name):
                await self._storage.audit.take_in_results(principal)
        async for entry in self._storage.audit.entries(of, min(max(since_s, 0), 1e10)):
            yield entry


def _is_wanted(entry: AuditEntry, request: AuditRequest) -> bool:
    sandbox = (entry.job or "").partition("-")[0]  # a step's id starts with its sandbox's
    return (
        request.event in (None, entry.event)
        and request.workspace in (None, entry.workspace)
        and (
            request.job in (None, entry.job) or (request.job == sandbox and is_sandbox_id(sandbox))
        )
    )
