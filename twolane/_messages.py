"""The requests and replies of the subjects other than a job's and a result's."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from twolane._history import LogEntry, WorkspaceInfo
from twolane._records import KeyInfo, Quota
from twolane._result import Blob, Commit, Error, Status

PREFIX = "twolane"
CHUNK_BYTES = 512 * 1024
INLINE_BYTES = 2048
MAX_FILE_BYTES = 5 * 1000**3

FileKind = Literal["file", "directory", "symlink"]


class _Request(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Envelope(_Request, frozen=True):
    """Stands for a job, a request or a reply that is too large for one message."""

    blob: Blob


class Refusal(Struct, frozen=True):
    """The reply to any request that failed."""

    error: Error
    fault: Literal["request", "service"]


class Standing(Struct, frozen=True):
    id: str
    status: Status


class CancelRequest(_Request, frozen=True):
    labels: Annotated[dict[str, str], Meta(min_length=1)]


class Cancelled(Struct, frozen=True):
    cancelled: list[str]


class HistoryRequest(_Request, frozen=True, kw_only=True):
    search: Annotated[str, Meta(max_length=500)] = ""
    status: str | None = None
    lane: Literal["edge", "heavy"] | None = None
    workspace: str | None = None
    principal: str | None = None
    before_s: float | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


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
    modified_s: float = 0  # the time of its commit; a write ignores it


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
    workspace_exists: bool = True


class CommitRequest(_Request, frozen=True, kw_only=True):
    workspace: str
    id: str | None = None  # makes it safe to send twice
    labels: dict[str, str] = {}


class WriteRequest(CommitRequest, frozen=True, kw_only=True):
    files: dict[str, StoredFile | None]
    replace: bool = False  # whether a file may take a directory's place, and the reverse


class RevertRequest(CommitRequest, frozen=True, kw_only=True):
    to: int | None = None
    job: str | None = None
    principal: str | None = None  # whose job
    force: bool = False


class ApplyRequest(CommitRequest, frozen=True, kw_only=True):
    job: str
    principal: str | None = None  # whose job
    force: bool = False


class ForkRequest(CommitRequest, frozen=True, kw_only=True):
    source: str
    at: int | None = None


class Written(Struct, frozen=True):
    commit: Commit | None


class LogRequest(_Request, frozen=True, kw_only=True):
    workspace: str
    at: int | None = None
    after: int = 0
    limit: int = 100
    path: str = ""
    job: str | None = None
    labels: dict[str, str] = {}
    wait: bool = False  # a few seconds, for a version beyond `after`


class LogPage(Struct, frozen=True):
    commits: list[LogEntry]
    newest: int
    oldest: int  # the first version that can be read


class DiffRequest(_Request, frozen=True, kw_only=True):
    workspace: str
    old: int | None = None
    new: int | None = None
    path: str = ""
    patches: bool = True
    after: str = ""


class StoredChange(Struct, frozen=True):
    path: str
    before: StoredFile | None
    after: StoredFile | None
    patch: str | None

    @property
    def kind(self) -> str | None:
        """None if only a directory has changed."""
        before, after = (it and it.kind != "directory" for it in (self.before, self.after))
        if before:
            return "modified" if after else "deleted"
        return "added" if after else None


class DiffPage(Struct, frozen=True):
    old: int
    new: int
    changes: list[StoredChange]
    next: str | None


class BlameRequest(_Request, frozen=True):
    workspace: str
    path: str
    at: int | None = None


class NamesRequest(_Request, frozen=True):
    after: str = ""


class WorkspacePage(Struct, frozen=True):
    workspaces: list[WorkspaceInfo]
    next: str | None


class CollectRequest(_Request, frozen=True, kw_only=True):
    workspace: str | None = None
    keep: int | None = None
    keep_days: float | None = None
    grace_s: float = 600


class GroupName(_Request, frozen=True):
    name: str


class GroupRequest(GroupName, frozen=True):
    labels: dict[str, str] | None = None
    start: Literal["oldest", "new"] = "oldest"
    ack_wait_s: Annotated[float, Meta(ge=0.1, le=86400)] | None = None


class PullRequest(_Request, frozen=True):
    wait_s: Annotated[float, Meta(ge=0, le=60)] = 0.5


class SecretRequest(_Request, frozen=True):
    name: str = ""
    value: str = ""


class Names(Struct, frozen=True):
    names: list[str]


class KeyRequest(_Request, frozen=True):
    name: str = ""
    read: list[str] = []
    write: list[str] = []
    profiles: list[str] = []
    secrets: list[str] = []
    quota: Quota = Quota()


class Keys(Struct, frozen=True):
    keys: list[KeyInfo]


class AuditRequest(_Request, frozen=True, kw_only=True):
    principal: str | None = None
    workspace: str | None = None
    job: str | None = None  # or a sandbox, with its steps
    event: str | None = None
    since_s: float = 0
    limit: int = 100


class UsageRequest(_Request, frozen=True, kw_only=True):
    by: str = "principal"
    principal: str | None = None
    since_s: float = 0
