"""What a caller asks for."""

from typing import Literal

from msgspec import Struct

Language = Literal["python", "javascript", "shell"]
LaneName = Literal["edge", "heavy"]


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Limits on each attempt at a job. What is left unset takes the lane's default."""

    timeout_s: float | None = None
    cpu_ms: float | None = None
    memory_mb: int | None = None
    cpus: float | None = None


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A program and what it needs. Only `language` and one of `code` and `file` are required."""

    language: Language
    id: str | None = None
    code: str | None = None
    file: str | None = None
    files: dict[str, str] = {}
    stdin: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    workspace: str | None = None
    commit: Literal["always", "on_success", "never"] = "always"
    at: int | None = None
    on_conflict: Literal["rerun", "fail"] = "rerun"
    at_most_once: bool = False
    lane: Literal["auto", "edge", "heavy"] = "auto"
    limits: Limits = Limits()
    image: str | None = None
    labels: dict[str, str] = {}
