"""What a workspace's listings and log are made of."""

from msgspec import Struct

from twolane._result import Change


class FileInfo(Struct, frozen=True, kw_only=True):
    path: str
    kind: str  # file, directory or symlink
    size: int
    executable: bool


class LogEntry(Struct, frozen=True, kw_only=True):
    """One commit. `job` and `lane` are None for one made by a client directly."""

    version: int
    time: str  # RFC 3339, in UTC
    principal: str
    job: str | None
    lane: str | None
    labels: dict[str, str]
    action: str | None  # what a client did directly, such as "write" or "revert to version 3"
    changes: list[Change]
    changes_total: int


class Difference(Struct, frozen=True, kw_only=True):
    path: str
    kind: str  # added, modified or deleted
    patch: str | None  # the hunks of a unified diff, if both sides are text of a modest size


class BlameSpan(Struct, frozen=True, kw_only=True):
    """Neighbouring lines from one commit, which is None if it is no longer kept."""

    first_line: int
    lines: list[str]
    commit: LogEntry | None  # without its `changes`


class WorkspaceInfo(Struct, frozen=True, kw_only=True):
    name: str
    version: int
