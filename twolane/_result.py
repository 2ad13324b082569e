"""What a caller gets back."""

import base64
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace


class Status(StrEnum):
    """Where a job stands. A status from a newer service becomes a member when first seen."""

    UNKNOWN = "unknown"
    QUEUED = "queued"
    RUNNING = "running"

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CPU_EXCEEDED = "cpu_exceeded"
    OUT_OF_MEMORY = "out_of_memory"
    DISK_EXCEEDED = "disk_exceeded"
    CANCELLED = "cancelled"
    CONFLICT = "conflict"
    DENIED = "denied"
    UNSUPPORTED = "unsupported"
    REJECTED = "rejected"
    SETUP_FAILED = "setup_failed"
    ABANDONED = "abandoned"

    @classmethod
    def _missing_(cls, value: object) -> "Status":
        member = str.__new__(cls, value)
        member._name_, member._value_ = str(value).upper(), str(value)
        return member

    @property
    def ended(self) -> bool:
        return self not in (Status.UNKNOWN, Status.QUEUED, Status.RUNNING)


class Error(Struct, frozen=True):
    code: str
    message: str


class AttemptSummary(Struct, frozen=True, kw_only=True):
    lane: str
    outcome: str
    cpu_ms: float


class Route(Struct, frozen=True, kw_only=True):
    reason: str = ""
    attempts: list[AttemptSummary] = []


class Change(Struct, frozen=True, kw_only=True):
    path: str
    kind: str  # added, modified or deleted


class Commit(Struct, frozen=True, kw_only=True):
    workspace: str
    version: int
    changes: list[Change]
    changes_total: int


class Usage(Struct, frozen=True, kw_only=True):
    queue_ms: float = 0
    wall_ms: float = 0
    cpu_ms: float = 0
    peak_memory_bytes: int = 0
    container_ms: float = 0


class Blob(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Bytes kept by the service. A ticket fetches one chunk, for the principal that got it."""

    size: int
    tickets: list[str] = []
    inline: bytes = b""  # instead of tickets, when the bytes are few


class Artifact(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A file named by the job's `outputs`. On the wire, a large one has `blob` for `content`."""

    path: str
    media_type: str
    size: int
    content: str | None = None
    encoding: str | None = None  # of `content`: utf-8 or base64
    blob: Blob | None = None

    @property
    def data(self) -> bytes:
        content = self.content or ""
        return base64.b64decode(content) if self.encoding == "base64" else content.encode()

    def holding(self, data: bytes) -> "Artifact":
        try:
            return replace(self, content=data.decode(), encoding="utf-8", blob=None)
        except UnicodeDecodeError:
            return replace(
                self, content=base64.b64encode(data).decode(), encoding="base64", blob=None
            )


class RefusedHost(Struct, frozen=True, kw_only=True):
    host: str
    message: str  # says how to allow it


class Uncommitted(Struct, frozen=True, kw_only=True):
    """Something written, with all beneath it, that is not in the commit."""

    path: str
    reason: str  # ignored, cached, or one of the job's own `files`


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a job ended. Fields without a default are always on the wire, if only as null."""

    id: str
    status: Status
    exit_code: int | None
    stdout: str
    stderr: str
    value: Any
    error: Error | None
    lane: str | None
    route: Route
    base_version: int | None
    commit: Commit | None
    usage: Usage
    artifacts: list[Artifact]
    labels: dict[str, str]
    workspace: str | None = None
    artifacts_omitted: int = 0
    uncommitted: list[Uncommitted] = []
    refused_hosts: list[RefusedHost] = []
    value_blob: Blob | None = None
    stdout_base64: str | None = None
    stderr_base64: str | None = None
    stdout_dropped_bytes: int = 0
    stderr_dropped_bytes: int = 0
    stdout_blob: Blob | None = None
    stderr_blob: Blob | None = None


class Output(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of live output or, if `dropped`, the withdrawal of all that an attempt wrote."""

    attempt: int
    stream: str | None = None
    offset: int | None = None  # in bytes
    text: str = ""
    base64: str | None = None  # the exact bytes, if they are not UTF-8
    dropped: bool = False


class Explanation(Struct, frozen=True, kw_only=True):
    """Where a job would start, and why."""

    lane: str
    reason: str
    may_move: bool
    needs: list[str]  # what the edge lacks, as far as can be seen without running the program
    error: Error | None  # why it could not start at all
