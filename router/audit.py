"""The audit log.

A job's entries are made from its result, in batches, before any query and before old results go. So
a job pays for no further write, and none can end unrecorded.
"""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from msgspec import Struct
from nats.aio.client import Client as Connection

from router.principal import Principal
from twolane import AuditEntry, Result, Status
from workspace.history import timestamp
from workspace.record import decode_stamped, encode
from workspace.stream import Message, Stream, Taken

EVENTS = ("job", "sandbox", "commit", "refusal", "key", "secret", "gc")
_SUBJECT = "_twolane.v1.audit"
_MAX_BYTES = 4 << 30  # past which the oldest entries go
_BATCH_BYTES = 256 * 1024


class _Batch(Struct, frozen=True, kw_only=True):
    format: int = 1
    entries: list[AuditEntry]
    through: int = 0  # the sequence of the last result that it covers


class AuditLog:
    def __init__(self, connection: Connection) -> None:
        self._stream = Stream(connection, "TWOLANE_AUDIT")

    async def ensure(self) -> None:
        await self._stream.ensure(f"{_SUBJECT}.>")

    async def note(self, principal: str, event: str, detail: str, **fields: Any) -> None:
        entry = AuditEntry(
            time=timestamp(time.time()), principal=principal, event=event, detail=detail, **fields
        )
        await self._stream.append(f"{_SUBJECT}.{principal}.acts", encode(_Batch(entries=[entry])))

    async def take_in_results(self, principal: Principal) -> None:
        while True:
            with suppress(Taken):  # another process is at it too
                return await self._take_in(principal)

    async def entries(self, principal: str | None, since_s: float) -> AsyncIterator[AuditEntry]:
        """In the order of their storing, which is not quite that of their times."""
        first, since = await self._stream.first_since(since_s), timestamp(since_s)
        async with aclosing(
            self._stream.replay_all(f"{_SUBJECT}.{principal or '*'}.*", first)
        ) as stored:
            async for message in stored:
                for entry in decode_stamped(message.data, _Batch).entries:
                    if entry.time >= since:
                        yield entry

    async def trim(self) -> None:
        state = await self._stream.state()
        if state.bytes > _MAX_BYTES:
            await self._stream.purge(before=state.first_seq + state.messages // 10)

    async def _take_in(self, principal: Principal) -> None:
        subject = f"{_SUBJECT}.{principal.name}.jobs"
        last = await self._stream.last(subject)
        after, through = (last.seq, decode_stamped(last.data, _Batch).through) if last else (0, 0)
        entries: list[AuditEntry] = []
        size = 0
        async with aclosing(
            principal.results.replay_all(principal.private("result", "*"), through + 1)
        ) as results:
            async for result in results:
                new = list(_entries_for(principal.name, result))
                entries += new
                size, through = size + len(encode(new)), result.seq
                if size > _BATCH_BYTES:
                    batch = encode(_Batch(entries=entries, through=through))
                    after, entries, size = (
                        await self._stream.append(subject, batch, after=after),
                        [],
                        0,
                    )
        if entries:
            await self._stream.append(
                subject, encode(_Batch(entries=entries, through=through)), after=after
            )


def _entries_for(principal: str, stored: Message) -> Iterator[AuditEntry]:
    result = msgspec.json.decode(stored.data, type=Result)

    def entry(event: str, detail: str, **fields: Any) -> AuditEntry:
        return AuditEntry(
            time=timestamp(stored.time.timestamp()),
            principal=principal,
            event=event,
            detail=detail[:300],
            job=result.id,
            workspace=result.workspace,
            **fields,
        )

    usage = {"cpu_ms": result.usage.cpu_ms, "container_ms": result.usage.container_ms}
    yield entry("job", result.status.value, lane=result.lane, labels=result.labels, **usage)
    if result.commit:
        yield entry(
            "commit", f"{result.commit.changes_total} changed", version=result.commit.version
        )
    if result.error and (result.status is Status.DENIED or result.error.code == "not_permitted"):
        yield entry("refusal", result.error.message)
    for refused in result.refused_hosts:
        yield entry("refusal", refused.message)
