"""What a caller asks of a sandbox's life, and what it gets back."""

import re
from typing import Any, Literal

from msgspec import Struct

from twolane._job import Limits, Packages
from twolane._result import Commit, RefusedHost, Uncommitted

SANDBOX_ID_LENGTH = 20
_SANDBOX_ID = re.compile(f"[0-9a-f]{{{SANDBOX_ID_LENGTH}}}")


def is_sandbox_id(text: str) -> bool:
    return _SANDBOX_ID.fullmatch(text) is not None


class SandboxSpec(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """The fields that a job has too mean the same."""

    id: str | None = None  # makes it safe to send twice
    workspace: str | None = None  # by default, one of its own
    profile: str | None = None
    image: str | None = None
    packages: Packages = Packages()
    env: dict[str, str] = {}
    allow_hosts: list[str] | None = None
    secrets: list[str] | None = None
    limits: Limits = Limits()
    labels: dict[str, str] = {}
    snapshot: str | None = None  # to start from
    idle_s: float | None = None  # by default, the profile's `timeout_s`
    on_idle: Literal["kill", "pause"] = "kill"
    auto_resume: bool = False  # whether a call wakes it when it is paused
    keep_paused_s: float | None = None  # by default, until it is killed


class SandboxInfo(Struct, frozen=True, kw_only=True):
    id: str
    state: str  # running, paused or lost
    workspace: str
    profile: str
    host: str | None
    user: str  # root if the profile allows it, else user
    labels: dict[str, str]
    allow_hosts: list[str]
    cpus: float
    memory_mb: int
    disk_mb: int
    created_s: float  # Unix time
    expires_s: float | None  # when it is killed or paused, if nothing happens before
    on_idle: str
    auto_resume: bool
    keep_paused_s: float | None
    snapshot: str | None = None  # that it started from
    paused_as: str | None = None  # frozen or checkpointed
    lost: str | None = None  # what was lost and why, until it is next paused


class SandboxMetric(Struct, frozen=True, kw_only=True):
    time_s: float
    cpu_share: float  # of its CPUs, from 0 to 1
    memory_bytes: int
    disk_bytes: int  # that it has written


class SnapshotInfo(Struct, frozen=True, kw_only=True):
    id: str
    name: str | None
    sandbox: str
    created_s: float


class SetAside(Struct, frozen=True, kw_only=True):
    """A path that another commit changed first."""

    path: str
    step: str  # for `ws apply`


class Step(Struct, frozen=True, kw_only=True):
    """What became of the files that changed since the step before."""

    id: str  # stands for a job's id in `ws log`, `ws revert` and `ws apply`
    commit: Commit | None = None
    set_aside: list[SetAside] = []
    uncommitted: list[Uncommitted] = []
    refused_hosts: list[RefusedHost] = []


class CommandResult(Struct, frozen=True, kw_only=True):
    exit_code: int  # 128 and the number of a signal, as in a shell
    stdout: str
    stderr: str
    timed_out: bool
    dropped_bytes: int  # of output
    step: Step


class ProcessInfo(Struct, frozen=True, kw_only=True):
    pid: int
    command: list[str]
    env: dict[str, str]  # what the caller added
    cwd: str | None
    tag: str | None


class PathInfo(Struct, frozen=True, kw_only=True):
    path: str  # absolute
    kind: str  # file, directory or other: of the target if it is a link; missing if that is
    size: int
    mode: int  # with the bits of the file's type
    owner: str
    group: str
    modified_s: float
    link: str | None = None  # the target, as it is written
    metadata: dict[str, str] = {}


class PathEvent(Struct, frozen=True, kw_only=True):
    kind: str  # create, write, remove, rename or chmod
    path: str  # relative to what is watched
    info: PathInfo | None = None  # unless it has gone


class CodeContext(Struct, frozen=True, kw_only=True):
    id: str
    language: str
    cwd: str


class CodeError(Struct, frozen=True, kw_only=True):
    name: str
    value: str
    traceback: str


class Display(Struct, frozen=True, kw_only=True):
    """A value or a figure, by media type. Binary formats are in base64."""

    formats: dict[str, Any]
    is_value: bool = False  # of the code's last expression


class CodeResult(Struct, frozen=True, kw_only=True):
    stdout: str
    stderr: str
    displays: list[Display]
    error: CodeError | None
    dropped_bytes: int  # of output
    step: Step

    @property
    def text(self) -> str | None:
        """The last expression's value, as the language prints it."""
        return next(
            (each.formats.get("text/plain") for each in self.displays if each.is_value), None
        )
