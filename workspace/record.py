"""The records of a workspace's log, as they are stored."""

from enum import IntEnum
from typing import TypeVar

import msgspec
from msgspec import Struct

from twolane import ServiceError
from workspace.entry import Content, Entry, Kind

T = TypeVar("T")

FORMAT = 1


class Effect(IntEnum):
    ADDED = 0
    MODIFIED = 1
    DELETED = 2


class Edit(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One path's change. A commit spells out every path, directories included."""

    path: str
    effect: Effect
    entry: Entry | None
    of_directory: bool = False  # whether it adds or deletes a directory
    before: Entry | None = None  # only where it is set aside, and its base version may be dropped

    @property
    def leaves_directory(self) -> bool:
        return self.entry is not None and self.entry.kind is Kind.DIRECTORY


class Author(Struct, frozen=True, omit_defaults=True):
    principal: str
    job: str | None = None
    lane: str | None = None
    labels: dict[str, str] = {}
    action: str | None = None  # of a commit that no job made


class Turn(Struct, frozen=True):
    """A place in the queue of jobs that clashed, which lapses unless it is renewed."""

    paths: list[str]
    until_s: float


class Floor(Struct, frozen=True, array_like=True):
    """The last record that was dropped. Every later one repeats it, so a reader needs only one."""

    number: int = 0
    version: int = 0
    time_s: float = 0
    deleted_at: int = 0  # the number at which the workspace was last deleted
    is_deletion: bool = False


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The ending of a job or a direct write, or else a contender's `turn` or a new `floor`."""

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
    floor: Floor | None = None


class _Stamp(Struct):
    format: int


_decode_stamp = msgspec.msgpack.Decoder(_Stamp).decode
decode_edits = msgspec.msgpack.Decoder(list[Edit]).decode
encode = msgspec.msgpack.Encoder().encode


def decode_stamped(data: bytes, shape: type[T]) -> T:
    """Anything stored with a `format`, which is checked first."""
    require_known_format(_decode_stamp(data).format, FORMAT)
    return msgspec.msgpack.decode(data, type=shape)


def require_known_format(found: int, newest: int) -> None:
    if found > newest:
        raise ServiceError(
            "newer_format",
            f"A stored record has format {found}, and this twolane reads up to {newest}. "
            "Upgrade it.",
        )
