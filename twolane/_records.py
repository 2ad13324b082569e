"""What the service tells its operator."""

from typing import Annotated

from msgspec import Meta, Struct

from twolane._result import Status

_Count = Annotated[int, Meta(ge=1, le=10**9)]


class Quota(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A principal's limits. The first two delay its jobs, and the others refuse them."""

    running: _Count | None = None  # in each lane
    rate: Annotated[float, Meta(ge=0.001, le=10**6)] | None = None  # starts a second
    queued: _Count | None = None
    storage_mb: _Count | None = None


class KeyInfo(Struct, frozen=True, kw_only=True):
    name: str
    revoked: bool
    read: list[str]
    write: list[str]
    profiles: list[str]
    secrets: list[str]
    quota: Quota
    password: str | None  # with `name` as the user; absent from a listing


class GroupInfo(Struct, frozen=True, kw_only=True):
    name: str
    subject: str  # to pull from
    labels: dict[str, str]
    ack_wait_s: float
    unread: int  # results, whether or not they have the labels
    unacknowledged: int


class JobInfo(Struct, frozen=True, kw_only=True):
    """A line of the history. What comes from the result is None until the job has ended."""

    id: str
    principal: str
    accepted_s: float  # Unix time
    status: Status
    language: str | None  # None if the job is malformed, or came as a blob
    preview: str  # the start of its code, or its file's path
    workspace: str | None
    labels: dict[str, str]
    lane: str | None
    latency_ms: float | None  # waiting and running
    cpu_ms: float | None


class AuditEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    time: str  # RFC 3339, in UTC
    principal: str
    event: str  # job, sandbox, commit, refusal, key, secret or gc
    detail: str
    job: str | None = None
    workspace: str | None = None
    version: int | None = None
    lane: str | None = None
    labels: dict[str, str] = {}
    cpu_ms: float = 0
    container_ms: float = 0


class UsageTotal(Struct, frozen=True, kw_only=True):
    group: str | None  # None for the jobs that have no such workspace or label
    jobs: int
    cpu_ms: float
    container_ms: float


class Collected(Struct, frozen=True, kw_only=True):
    commits: int
    chunks: int
    bytes: int
