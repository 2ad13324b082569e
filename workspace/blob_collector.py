"""Removes chunks that nothing names.

A job's new chunks are safe by their age, and those of its snapshot because its history is kept. A
direct write may name an old chunk again, so writers and sweeps each leave a notice before they look
for the other's: a sweep waits for the writers that it finds, and a writer that finds a sweep writes
its chunks anew, which the sweep then leaves alone.
"""

import asyncio
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager

import anyio
from nats.aio.client import Client as Connection

from workspace.entry import Content, Entry
from workspace.log import SUBJECTS, Backing, edits_in
from workspace.record import Record, decode_stamped
from workspace.stream import Stream

_NOTICES = "_twolane.v1.notice"
_NOTICE_LASTS_S = 60


class BlobCollector:
    def __init__(self, connection: Connection, backing: Backing) -> None:
        self._notices = Stream(connection, "TWOLANE_NOTICES")
        self._backing = backing

    async def ensure(self) -> None:
        await self._notices.ensure(f"{_NOTICES}.>", max_age=_NOTICE_LASTS_S * 10**9)

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[bool]:
        """Says whether a sweep is under way."""
        async with self._notice("writer"):
            yield await self._notices.last(f"{_NOTICES}.sweep.*") is not None

    async def sweep(self, older_than_s: float) -> tuple[int, int]:
        """Returns how many chunks went, and their bytes."""
        chunks = self._backing.blobs.chunks
        async with self._notice("sweep"):
            newest_seen = (await chunks.state()).last_seq
            for writer in {
                each.subject async for each in self._notices.scan(f"{_NOTICES}.writer.*")
            }:
                while await self._notices.last(writer):
                    await anyio.sleep(0.01)
            named, size = await self._named(), (await chunks.state()).bytes
            count = 0
            async with aclosing(chunks.replay(">", 1, newest_seen, with_data=False)) as stored:
                async for chunk in stored:
                    name = bytes.fromhex(chunk.subject.rpartition(".")[2])
                    is_old = chunk.seq <= newest_seen and chunk.time.timestamp() < older_than_s
                    if is_old and name not in named:
                        # By sequence, so that a chunk written anew since then stays.
                        await chunks.purge(subject=chunk.subject, before=chunk.seq + 1)
                        count += 1
            return count, max(size - (await chunks.state()).bytes, 0)

    async def _named(self) -> set[bytes]:
        named: set[bytes] = set()

        def note(contents: Iterable[Content | Entry | None]) -> None:
            for each in filter(None, contents):
                named.update((each.content if isinstance(each, Entry) else each).chunks)

        async def note_record(record: Record) -> None:
            edits = await edits_in(record, self._backing.blobs)
            note(
                [
                    record.edits_blob,
                    *(entry for edit in edits for entry in (edit.entry, edit.before)),
                ]
            )

        # The log first: what is pruned from it meanwhile is then found in a checkpoint.
        async with aclosing(self._backing.stream.replay_all(f"{SUBJECTS}.*")) as messages:
            async for message in messages:
                await note_record(decode_stamped(message.data, Record))
        for checkpoint in await self._backing.checkpoints.all():
            contents = await self._backing.checkpoints.contents_of(checkpoint)
            note([checkpoint.contents, *(entry for _, entry in contents.entries)])
            for record in contents.set_aside:
                await note_record(record)
        return named

    @asynccontextmanager
    async def _notice(self, kind: str) -> AsyncIterator[None]:
        subject = f"{_NOTICES}.{kind}.{uuid.uuid4().hex}"

        async def renew() -> None:
            while True:
                await anyio.sleep(_NOTICE_LASTS_S / 4)
                await self._notices.append(subject, b"")

        await self._notices.append(subject, b"")
        renewal = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewal.cancel()
            with anyio.move_on_after(1, shield=True):
                await self._notices.purge(subject=subject)
