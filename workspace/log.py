"""One workspace's log: a subject whose every record is written on condition of the one before."""

import time
from contextlib import aclosing
from typing import Any

import anyio
import anyio.to_thread

from workspace.blobs import Blobs
from workspace.index import Index
from workspace.record import (
    FORMAT,
    Edit,
    Effect,
    Record,
    Turn,
    decode_edits,
    decode_record,
    encode,
)
from workspace.stream import Stream

SUBJECTS = "_twolane.v1.log"
MANY_EDITS = 2000  # more than this are worked on in a thread, so that heartbeats go on
_MAX_INLINE_EDIT_BYTES = 64 * 1024
_FEW_RECORDS = 8  # fetched one by one; a longer gap is worth a consumer
_REPLAY_BATCH = 500


class Log:
    """The attributes say where the log stood when this process last read it."""

    def __init__(self, name: str, stream: Stream, blobs: Blobs, index: Index) -> None:
        self.version = 0
        self.path_count = 0
        self.cached: frozenset[str] = frozenset()  # any path that some host may have cached
        self.turns: dict[str, Turn] = {}  # in the order of their asking
        self.lock = anyio.Lock(fast_acquire=True)  # held from reading the above to appending
        self._name = name
        self._subject = f"{SUBJECTS}.{name}"
        self._stream = stream
        self._blobs = blobs
        self._index = index
        self._sequence = 0
        self._number = 0

    async def refresh(self) -> None:
        newest = await self._stream.last(self._subject)
        if newest and newest.seq > self._sequence:
            async with self.lock:
                await self._read_up_to(newest.seq, decode_record(newest.data))

    async def catch_up(self) -> None:
        """As `refresh`, for the holder of the lock."""
        if newest := await self._stream.last(self._subject):
            await self._read_up_to(newest.seq, decode_record(newest.data))

    async def append(self, key: str, edits: list[Edit], **fields: Any) -> Record:
        """Raises `Taken` if the log has moved since it was last read. Hold the lock."""
        committed = [] if fields.get("set_aside") else edits
        if len(encoded := encode(edits)) > _MAX_INLINE_EDIT_BYTES:
            fields["edits_blob"] = await self._blobs.write(encoded)
        else:
            fields["edits"] = edits
        record = Record(
            format=FORMAT,
            previous=self._sequence,
            number=self._number + 1,
            version=self.version + bool(committed),
            time_s=time.time(),
            key=key,
            **fields,
        )
        sequence = await self._stream.append(self._subject, encode(record), after=self._sequence)
        await self._take_in([(sequence, record, committed)])
        return record

    async def record_at(self, sequence: int) -> Record:
        message = await self._stream.at(sequence)
        assert message, "the index names only records that are kept"
        return decode_record(message.data)

    async def committed_edits(self, record: Record) -> list[Edit]:
        if record.set_aside:
            return []
        if record.edits_blob:
            return decode_edits(await self._blobs.read(record.edits_blob))
        return record.edits

    async def _read_up_to(self, sequence: int, newest: Record) -> None:
        if sequence <= self._sequence:
            return
        if newest.number - self._number > _FEW_RECORDS:
            await self._replay(sequence)
            return
        missed = [(sequence, newest)]
        while (previous := missed[-1][1].previous) != self._sequence:
            missed.append((previous, await self.record_at(previous)))
        await self._take_in([(at, it, await self.committed_edits(it)) for at, it in missed[::-1]])

    async def _replay(self, last: int) -> None:
        batch = []
        async with aclosing(
            self._stream.replay(self._subject, self._sequence + 1, last)
        ) as messages:
            async for message in messages:
                record = decode_record(message.data)
                batch.append((message.seq, record, await self.committed_edits(record)))
                if len(batch) >= _REPLAY_BATCH or record.edits_blob:
                    await self._take_in(batch)
                    batch = []
        await self._take_in(batch)

    async def _take_in(self, records: list[tuple[int, Record, list[Edit]]]) -> None:
        endings = [each for each in records if not each[1].turn]
        if sum(len(edits) for _, _, edits in endings) > MANY_EDITS:
            # Shielded, or the index could be left ahead of the attributes.
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._index.add, self._name, endings)
        elif endings:
            self._index.add(self._name, endings)
        for sequence, record, edits in records:
            self._sequence, self._number, self.version = sequence, record.number, record.version
            self.path_count += growth(edits)
            if record.cached:
                self.cached |= set(record.cached)
            if self.turns:
                self.turns = {k: t for k, t in self.turns.items() if t.until_s > record.time_s}
            if record.turn and record.turn.until_s:
                self.turns[record.key] = record.turn
            else:
                self.turns.pop(record.key, None)


def growth(edits: list[Edit]) -> int:
    return sum((edit.effect is Effect.ADDED) - (edit.effect is Effect.DELETED) for edit in edits)
