"""One workspace's log: a subject whose every record is written on condition of the one before."""

import time
from contextlib import aclosing, suppress
from typing import Any

import anyio
import anyio.to_thread
from msgspec import Struct

from twolane import ServiceError
from workspace.blobs import CONTENT_LOST, Blobs
from workspace.checkpoints import Checkpoint, Checkpoints, Position
from workspace.index import Index, Shelf
from workspace.record import (
    FORMAT,
    Edit,
    Effect,
    Floor,
    Record,
    Turn,
    decode_edits,
    decode_stamped,
    encode,
)
from workspace.stream import Stream

SUBJECTS = "_twolane.v1.log"
MANY_EDITS = 2000  # more than this are worked on in a thread, so that heartbeats go on
CHECKPOINT_EVERY = 4096  # records
_MAX_INLINE_EDIT_BYTES = 64 * 1024
_FEW_RECORDS = 8  # fetched one by one; a longer gap is worth a consumer
_REPLAY_BATCH = 500
_READINGS = 10


class Backing(Struct, frozen=True):
    stream: Stream
    blobs: Blobs
    checkpoints: Checkpoints
    index: Index


class _Dropped(Exception):
    """Records went while they were being read."""


class Log:
    """The attributes say where the log stood when this process last read it."""

    def __init__(self, name: str, backing: Backing) -> None:
        self.name = name
        self.subject = f"{SUBJECTS}.{name}"
        self.backing = backing
        self.start = self.head = Position()  # the shelf holds what lies between
        self.shelf = Shelf(backing.index, 0)
        self.floor = Floor()
        self.path_count = 0
        self.cached: frozenset[str] = frozenset()  # any path that some host may have cached
        self.turns: dict[str, Turn] = {}  # in the order of their asking
        self.lock = anyio.Lock(fast_acquire=True)  # held from reading the above to appending

    @property
    def is_whole(self) -> bool:
        """Whether the shelf holds all the history that is kept."""
        return self.start.number <= self.floor.number

    async def refresh(self, *, whole: bool = False) -> None:
        newest = await self.backing.stream.last(self.subject)
        if newest and (newest.seq > self.head.sequence or (whole and not self.is_whole)):
            async with self.lock:
                await self.catch_up(
                    whole=whole, newest=(newest.seq, decode_stamped(newest.data, Record))
                )

    async def catch_up(
        self, *, whole: bool = False, newest: tuple[int, Record] | None = None
    ) -> None:
        """As `refresh`, for the holder of the lock."""
        for _ in range(_READINGS):
            if newest is None:
                if not (stored := await self.backing.stream.last(self.subject)):
                    return
                newest = stored.seq, decode_stamped(stored.data, Record)
            with suppress(_Dropped):
                await self._choose_start(newest[1], whole=whole)
                await self._read_up_to(*newest)
                return
            newest = None
        raise ServiceError(CONTENT_LOST, f"Records are missing from the log of {self.name}.")

    async def append(self, key: str, edits: list[Edit], **fields: Any) -> Record:
        """Raises `Taken` if the log has moved since it was last read. Hold the lock."""
        committed = [] if fields.get("set_aside") else edits
        if len(encoded := encode(edits)) > _MAX_INLINE_EDIT_BYTES:
            fields["edits_blob"] = await self.backing.blobs.write(encoded)
        else:
            fields["edits"] = edits
        fields.setdefault("floor", self.floor if self.floor.number else None)
        record = Record(
            format=FORMAT,
            previous=self.head.sequence,
            number=self.head.number + 1,
            version=self.head.version + bool(committed),
            time_s=time.time(),
            key=key,
            **fields,
        )
        stream, data = self.backing.stream, encode(record)
        sequence = await stream.append(self.subject, data, after=record.previous)
        await stream.confirm(sequence, data)
        await self._take_in([(sequence, record, committed)])
        return record

    async def record_at(self, sequence: int) -> Record | None:
        message = await self.backing.stream.at(sequence)
        return decode_stamped(message.data, Record) if message else None

    async def committed_edits(self, record: Record) -> list[Edit]:
        return [] if record.set_aside else await edits_in(record, self.backing.blobs)

    async def _choose_start(self, newest: Record, *, whole: bool) -> None:
        dropped = max(newest.floor.number if newest.floor else 0, self.floor.number)
        behind = self.head.number < dropped
        far_behind = not self.head.number and newest.number >= CHECKPOINT_EVERY
        checkpoints = self.backing.checkpoints
        if (behind or far_behind) and not whole:
            recent = await checkpoints.read(self.name, "recent")
            if recent and recent.position.number >= dropped:
                try:
                    return await self._start_from(recent)
                except ServiceError as error:
                    if error.code != CONTENT_LOST:
                        raise
        if behind or (whole and self.start.number > dropped):
            floor = await checkpoints.read(self.name, "floor")
            if dropped and not floor:
                raise ServiceError(CONTENT_LOST, f"The checkpoint of {self.name} is missing.")
            await self._start_from(floor)
        return None

    async def _start_from(self, checkpoint: Checkpoint | None) -> None:
        position = checkpoint.position if checkpoint else Position()
        shelf, count = Shelf(self.backing.index, position.version, self.shelf), 0
        if checkpoint:
            contents = await self.backing.checkpoints.contents_of(checkpoint)
            await anyio.to_thread.run_sync(shelf.stock, contents.entries)
            count = len(contents.entries)
        self.start = self.head = position
        self.shelf, self.path_count, self.turns = shelf, count, {}
        self.cached = frozenset(checkpoint.cached if checkpoint else ())

    async def _read_up_to(self, sequence: int, newest: Record) -> None:
        if sequence <= self.head.sequence:
            return
        if newest.number - self.head.number > _FEW_RECORDS:
            await self._replay(sequence)
            return
        missed = [(sequence, newest)]
        while (previous := missed[-1][1].previous) > self.head.sequence:
            if not (record := await self.record_at(previous)):
                raise _Dropped
            missed.append((previous, record))
        await self._take_in([(at, it, await self.committed_edits(it)) for at, it in missed[::-1]])

    async def _replay(self, last: int) -> None:
        batch: list[tuple[int, Record, list[Edit]]] = []
        replay = self.backing.stream.replay(self.subject, self.head.sequence + 1, last)
        async with aclosing(replay) as messages:
            async for message in messages:
                record = decode_stamped(message.data, Record)
                if record.number != self.head.number + len(batch) + 1:
                    raise _Dropped
                batch.append((message.seq, record, await self.committed_edits(record)))
                if len(batch) >= _REPLAY_BATCH or record.edits_blob:
                    await self._take_in(batch)
                    batch = []
        await self._take_in(batch)

    async def _take_in(self, records: list[tuple[int, Record, list[Edit]]]) -> None:
        endings = [each for each in records if each[1].author]
        if sum(len(edits) for _, _, edits in endings) > MANY_EDITS:
            # Shielded, or the shelf could be left ahead of the attributes.
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self.shelf.add, endings)
        elif endings:
            self.shelf.add(endings)
        for sequence, record, edits in records:
            self.head = Position(
                sequence=sequence,
                number=record.number,
                version=record.version,
                time_s=record.time_s,
            )
            self.path_count += growth(edits)
            if record.floor and record.floor.number > self.floor.number:
                if record.floor.deleted_at > max(self.floor.deleted_at, self.start.number):
                    self.cached = frozenset()
                self.floor = record.floor
            if record.cached:
                self.cached |= set(record.cached)
            if self.turns:
                self.turns = {k: t for k, t in self.turns.items() if t.until_s > record.time_s}
            if record.turn and record.turn.until_s:
                self.turns[record.key] = record.turn
            else:
                self.turns.pop(record.key, None)


async def edits_in(record: Record, blobs: Blobs) -> list[Edit]:
    return decode_edits(await blobs.read(record.edits_blob)) if record.edits_blob else record.edits


def growth(edits: list[Edit]) -> int:
    return sum((edit.effect is Effect.ADDED) - (edit.effect is Effect.DELETED) for edit in edits)
