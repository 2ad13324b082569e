"""A workspace as it stood at one record, so that its log can be read from there on."""

from contextlib import suppress
from typing import Literal, TypeAlias

import anyio.to_thread
import msgspec
from msgspec import Struct
from nats.aio.client import Client as Connection

from workspace.blobs import Blobs
from workspace.entry import Content, Entry
from workspace.record import FORMAT, Record, decode_stamped, encode
from workspace.snapshot import Tree
from workspace.stream import Stream, Taken

# `floor` stands for the history that was dropped. `recent` only saves a new worker the reading.
Role: TypeAlias = Literal["floor", "recent"]
_SUBJECTS = "_twolane.v1.checkpoint"


class Position(Struct, frozen=True, kw_only=True):
    sequence: int = 0
    number: int = 0
    version: int = 0
    time_s: float = 0


class Contents(Struct, frozen=True):
    entries: list[tuple[str, Entry]]
    set_aside: list[Record]  # those before it that may yet be applied


class Checkpoint(Struct, frozen=True, kw_only=True):
    format: int
    position: Position
    cached: list[str]
    contents: Content


class Checkpoints:
    def __init__(self, connection: Connection, blobs: Blobs) -> None:
        self._stream = Stream(connection, "TWOLANE_CHECKPOINTS")
        self._blobs = blobs

    async def ensure(self) -> None:
        await self._stream.ensure(f"{_SUBJECTS}.>", max_msgs_per_subject=1)

    async def read(self, workspace: str, role: Role) -> Checkpoint | None:
        stored = await self._stream.last(f"{_SUBJECTS}.{workspace}.{role}")
        return decode_stamped(stored.data, Checkpoint) if stored else None

    async def all(self) -> list[Checkpoint]:
        return [decode_stamped(each.data, Checkpoint) async for each in self._stream.scan()]

    async def contents_of(self, checkpoint: Checkpoint) -> Contents:
        return msgspec.msgpack.decode(await self._blobs.read(checkpoint.contents), type=Contents)

    async def write(
        self,
        workspace: str,
        role: Role,
        position: Position,
        tree: Tree,
        cached: list[str],
        set_aside: list[Record],
    ) -> None:
        """Unless a later one is there."""
        encoded = await anyio.to_thread.run_sync(
            lambda: encode(Contents(list(tree.walk()), set_aside))
        )
        contents = await self._blobs.write(encoded)
        checkpoint = Checkpoint(format=FORMAT, position=position, cached=cached, contents=contents)
        subject = f"{_SUBJECTS}.{workspace}.{role}"
        while True:
            stored = await self._stream.last(subject)
            if stored and decode_stamped(stored.data, Checkpoint).position.number > position.number:
                return
            with suppress(Taken):
                await self._stream.append(
                    subject, encode(checkpoint), after=stored.seq if stored else 0
                )
                return

    async def remove(self, workspace: str, role: Role) -> None:
        await self._stream.purge(subject=f"{_SUBJECTS}.{workspace}.{role}")
