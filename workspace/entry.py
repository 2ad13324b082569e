"""What a path holds."""

from enum import IntEnum
from typing import TypeAlias

from msgspec import Struct

from twolane._messages import CHUNK_BYTES as CHUNK_BYTES
from twolane._messages import INLINE_BYTES as INLINE_BYTES
from twolane._messages import MAX_FILE_BYTES as MAX_FILE_BYTES


class Kind(IntEnum):
    FILE = 0
    DIRECTORY = 1
    SYMLINK = 2


class Content(Struct, frozen=True, array_like=True):
    """Bytes, held inline if few and otherwise as the SHA-256 of each chunk.

    Equal bytes always give an equal `Content`, so comparing two needs no reading.
    """

    size: int = 0
    inline: bytes = b""
    chunks: tuple[bytes, ...] = ()


class Entry(Struct, frozen=True, array_like=True):
    """A file, a directory or a symbolic link, whose target is its inline content."""

    kind: Kind
    content: Content = Content()
    executable: bool = False
    modified_s: float = 0  # the time of its commit, which the store fills in

    @classmethod
    def symlink(cls, target: bytes) -> "Entry":
        return cls(Kind.SYMLINK, Content(len(target), target))

    def same_as(self, other: "Entry") -> bool:
        return (
            self.kind is other.kind
            and self.executable == other.executable
            and self.content == other.content
        )


DIRECTORY = Entry(Kind.DIRECTORY)

# What each path now holds. None removes a path with all beneath it, and so does putting a file or
# link in a directory's place. Missing parents are implied; entries that change nothing are dropped.
Changes: TypeAlias = dict[str, Entry | None]


class Reads(Struct):
    """What a job looked at: paths, whether or not they existed, and directories that it listed."""

    paths: set[str] = set()
    listings: set[str] = set()
