"""What a caller asks for."""

import re
from typing import Any, Literal, TypeGuard

from msgspec import UNSET, Struct

Language = Literal["python", "javascript", "typescript", "shell", "wasm"]
LaneName = Literal["edge", "heavy"]

MAX_MESSAGE_BYTES = 1 << 20
MAX_JOB_BYTES = 64 << 20  # when it travels as a blob
NAME_RULE = "1 to 128 of the characters A-Z, a-z, 0-9, _ and -"
_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


def is_name(value: object) -> TypeGuard[str]:
    """Whether this can be a job's id or a workspace's name, and so a token of a subject."""
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Limits on each attempt at a job. What is left unset takes the lane's default."""

    timeout_s: float | None = None
    cpu_ms: float | None = None
    memory_mb: int | None = None
    cpus: float | None = None
    queue_s: float | None = None  # after which a job that has not started ends `timed_out`


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a Workers-style `fetch` handler is called with."""

    url: str
    method: str = "GET"
    headers: dict[str, str] = {}
    body: str | None = None


class Packages(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What to add to the job's image, as each tool would be asked for it."""

    pip: list[str] = []
    npm: list[str] = []
    apt: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.pip or self.npm or self.apt)

    def __add__(self, other: "Packages") -> "Packages":
        return Packages(
            pip=self.pip + other.pip, npm=self.npm + other.npm, apt=self.apt + other.apt
        )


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
    input: Any = UNSET  # null is an input too
    request: Request | None = None
    outputs: list[str] = []
    workspace: str | None = None
    commit: Literal["always", "on_success", "never"] = "always"
    at: int | None = None
    on_conflict: Literal["rerun", "merge", "fail"] = "rerun"
    at_most_once: bool = False
    lane: Literal["auto", "edge", "heavy"] = "auto"
    limits: Limits = Limits()
    profile: str | None = None
    image: str | None = None
    packages: Packages = Packages()
    allow_hosts: list[str] | None = None  # unset, these two are the profile's
    secrets: list[str] | None = None
    labels: dict[str, str] = {}

    @property
    def calls_handler(self) -> bool:
        return self.input is not UNSET or self.request is not None
