"""The records of a workspace's log, as they are stored."""

from enum import IntEnum

import msgspec
from msgspec import Struct

from twolane import ServiceError
from workspace.entry import Content, Entry, Kind

FORMAT = 1


class Effect(IntEnum):
    ADDED = 0
    MODIFIED = 1
    DELETED = 2


class Edit(Struct, frozen=True, array_like=True):
    """One path's change. A commit spells out every path, directories included."""

    path: str
    effect: Effect
    entry: Entry | None
    of_directory: bool = False  # whether it adds or deletes a directory

    @property
    def leaves_directory(self) -> bool:
        return self.entry is not None and self.entry.kind is Kind.DIRECTORY


class Author(Struct, frozen=True, omit_defaults=True):
    principal: str
    job: str | None = None
    lane: str | None = None
    labels: dict[str, str] = {}


class Turn(Struct, frozen=True):
    """A place in the queue of jobs that clashed, which lapses unless it is renewed."""

    paths: list[str]
    until_s: float


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The ending of a job or a direct write, or else a contender's `turn`."""

    format: int
    previous: int  # the stream sequence of the record before
    number: int  # counts this workspace's records
    version: int  # of the workspace, after this record
    time_s: float
    key: str  # what ended, or whose turn it is
    author: Author | None = None
    edits: list[Edit] = []
    edits_blob: Content | None = None  # holds `edits` when they are many
    set_aside: bool = False  # the edits are kept, but not committed
    note: bytes = b""  # the writer's own: a job's result
    cached: list[str] = []  # paths that a container kept on its host, outside the versions
    turn: Turn | None = None


class _Stamp(Struct):
    format: int


_decode_record = msgspec.msgpack.Decoder(Record).decode
decode_edits = msgspec.msgpack.Decoder(list[Edit]).decode
encode = msgspec.msgpack.Encoder().encode


def decode_record(data: bytes) -> Record:
    require_known_format(msgspec.msgpack.decode(data, type=_Stamp).format, FORMAT)
    return _decode_record(data)


def require_known_format(found: int, newest: int) -> None:
    if found > newest:
        raise ServiceError(
            "newer_format",
            f"A stored record has format {found}, and this twolane reads up to {newest}. "
            "Upgrade it.",
        )
