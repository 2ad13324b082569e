"""A sandbox's entries in the audit log, each with what it has used since the one before."""

import time

from router.sandboxes.meter import Meter
from router.sandboxes.records import SandboxRecord
from router.storage import Storage

_DUE_EVERY_S = 300


class Account:
    def __init__(self, storage: Storage, principal: str) -> None:
        self._audit = storage.audit
        self._principal = principal
        self._since = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._since > _DUE_EVERY_S

    def open(self) -> None:
        """Its container's time counts from now."""
        self._since = time.monotonic()

    async def note(self, what: str, record: SandboxRecord, meter: Meter | None) -> None:
        """There is no meter if it has not run since the last entry."""
        info, progress, now = record.info, record.progress, time.monotonic()
        cpu_ms = meter.cpu_ms if meter else progress.cpu_ms
        usage = {
            "cpu_ms": round(cpu_ms - progress.cpu_ms, 3),
            "container_ms": round((now - self._since) * 1000, 3) if meter else 0,
        }
        progress.cpu_ms, self._since = cpu_ms, now
        where = {"job": info.id, "workspace": info.workspace, "labels": info.labels}
        await self._audit.note(self._principal, "sandbox", what, **where, **usage)
