"""The requests and replies of the subjects other than a job's and a result's."""

from typing import Literal

from msgspec import Struct

from twolane._history import LogEntry
from twolane._result import Blob, Commit, Error, Status

PREFIX = "twolane"
CHUNK_BYTES = 512 * 1024
INLINE_BYTES = 2048
MAX_FILE_BYTES = 5 * 1000**3

FileKind = Literal["file", "directory", "symlink"]


class _Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Envelope(_Request, frozen=True):
    """Stands for a job or a request that is too large for one message."""

    blob: Blob


class Refusal(Struct, frozen=True):
    """The reply to any request that failed."""

    error: Error
    fault: Literal["request", "service"]


class Standing(Struct, frozen=True):
    id: str
    status: Status


class LogsRequest(_Request, frozen=True):
    stream: Literal["stdout", "stderr"] = "stdout"
    offset: int = 0


class Bytes(Struct, frozen=True):
    data: bytes


class Ticket(Struct, frozen=True):
    ticket: str


class StoredFile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: FileKind
    content: Blob = Blob(size=0)
    executable: bool = False


class ListRequest(_Request, frozen=True):
    workspace: str
    path: str = ""
    at: int | None = None
    after: str = ""  # the `next` of the page before


class Listing(Struct, frozen=True):
    """What is at `path` and, for a directory, a page of what is in it, by name."""

    version: int
    path: str
    file: StoredFile
    children: dict[str, StoredFile]
    next: str | None


class WriteRequest(_Request, frozen=True):
    workspace: str
    files: dict[str, StoredFile | None]
    id: str | None = None  # makes it safe to send twice
    labels: dict[str, str] = {}


class Written(Struct, frozen=True):
    commit: Commit | None


class LogRequest(_Request, frozen=True):
    workspace: str
    at: int | None = None
    limit: int = 100


class LogPage(Struct, frozen=True):
    commits: list[LogEntry]


class SecretRequest(_Request, frozen=True):
    name: str
    value: str = ""


class Names(Struct, frozen=True):
    names: list[str]
