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
    changes: list[Change]
    changes_total: int
