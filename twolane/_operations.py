"""What a call asks of a sandbox. Each docstring says what the call takes and gives.

A call's input is bytes. Its output is the streams `stdout`, `stderr` and `json`, which has one
value to a line. A relative path starts at the working directory.
"""

from typing import Annotated, ClassVar, Literal, TypeAlias

from msgspec import Meta, Struct

from twolane._sandbox_types import CodeError, Display

User: TypeAlias = Literal["user", "root"] | None  # by default, the profile's
Side: TypeAlias = Annotated[int, Meta(ge=1, le=10_000)]
Seconds: TypeAlias = Annotated[float, Meta(gt=0, le=1e9)]
KernelLanguage: TypeAlias = Literal["python", "javascript", "typescript", "shell"]


class _Operation(Struct, frozen=True, kw_only=True, tag_field="op", forbid_unknown_fields=True):
    is_step: ClassVar[bool] = False  # whether what has changed is committed when it ends
    is_glance: ClassVar[bool] = False  # such a call does not keep an idle sandbox alive


class _Step(_Operation, frozen=True):
    is_step: ClassVar[bool] = True


class Terminal(Struct, frozen=True, forbid_unknown_fields=True):
    columns: Side
    rows: Side


class _Launch(_Operation, frozen=True, kw_only=True):
    command: Annotated[list[str], Meta(min_length=1)]
    env: dict[str, str] = {}
    cwd: str | None = None
    user: User = None
    terminal: Terminal | None = None  # all its output is then `stdout`
    keeps_stdin: bool = False  # open, for `Feed`
    timeout_s: Seconds | None = None  # after which it is killed
    tag: str | None = None


class Run(_Launch, frozen=True, tag="run"):
    """Takes stdin. Gives `Started`, output and `Exited`. The process outlives the call."""

    is_step: ClassVar[bool] = True


class Start(_Launch, frozen=True, tag="start"):
    """Gives `Started`, and leaves the process in the background."""


class _OfProcess(_Operation, frozen=True, kw_only=True):
    process: int | str  # its pid or its tag


class Attach(_OfProcess, frozen=True, tag="attach", kw_only=True):
    """Gives `Started`, output and `Exited`."""

    is_step: ClassVar[bool] = True
    replay: bool = False  # the output that is kept, even if the process has ended


class Feed(_OfProcess, frozen=True, tag="feed", kw_only=True):
    """Takes bytes for its stdin or its terminal."""

    close: bool = False


class Signal(_OfProcess, frozen=True, tag="signal", kw_only=True):
    """To its whole process group."""

    number: Annotated[int, Meta(ge=1, le=64)] = 9


class Resize(_OfProcess, frozen=True, tag="resize", kw_only=True):
    terminal: Terminal


class ListProcesses(_Operation, frozen=True, tag="processes"):
    """Gives a `ProcessInfo` for each."""

    is_glance: ClassVar[bool] = True


class ReadLogs(_Operation, frozen=True, tag="logs"):
    """Gives as `stdout` the latest commands and code, with their output."""

    is_glance: ClassVar[bool] = True


class _OfPath(_Operation, frozen=True, kw_only=True):
    path: str
    user: User = None


class _ChangeOfPath(_OfPath, frozen=True):
    is_step: ClassVar[bool] = True


class ReadFile(_OfPath, frozen=True, tag="read"):
    """Gives its `PathInfo`, then its bytes as `stdout`."""


class WriteFile(_ChangeOfPath, frozen=True, tag="write", kw_only=True):
    """Takes the bytes, and makes missing directories. Gives a `PathInfo`."""

    metadata: dict[str, str] = {}  # replaces what the file had


class Stat(_OfPath, frozen=True, tag="stat"):
    """Gives a `PathInfo`."""


class ListDirectory(_OfPath, frozen=True, tag="list", kw_only=True):
    """Gives a `PathInfo` for each path, in order."""

    depth: Annotated[int, Meta(ge=1)] = 1


class MakeDirectory(_ChangeOfPath, frozen=True, tag="mkdir"):
    """With its parents. Gives a `PathInfo`, or the error `path_exists`."""


class Move(_ChangeOfPath, frozen=True, tag="move", kw_only=True):
    """Gives a `PathInfo`."""

    to: str


class Remove(_ChangeOfPath, frozen=True, tag="remove"):
    """With all beneath it. A missing path is no error."""


class Watch(_OfPath, frozen=True, tag="watch", kw_only=True):
    """Gives null once it is watching, then a `PathEvent` for each change."""

    recursive: bool = False


class Connect(_Operation, frozen=True, tag="connect", kw_only=True):
    """To a port on its loopback. Gives null once connected. Takes and gives the bytes."""

    port: Annotated[int, Meta(ge=1, le=65535)]


class RunCode(_Step, frozen=True, tag="run_code", kw_only=True):
    """Gives output, and a `CodeEvent` for all else. Closing the call interrupts the code."""

    code: str
    language: KernelLanguage | None = None  # for its default context; python if neither is given
    context: str | None = None
    env: dict[str, str] = {}  # for this call alone
    timeout_s: Seconds | None = None  # after which it is interrupted, with a `TimeoutError`


class CreateContext(_Operation, frozen=True, tag="create_context", kw_only=True):
    """Gives a `CodeContext`."""

    language: KernelLanguage = "python"
    cwd: str | None = None


class ListContexts(_Operation, frozen=True, tag="contexts"):
    """Gives a `CodeContext` for each."""


class RestartContext(_Operation, frozen=True, tag="restart_context", kw_only=True):
    context: str


class RemoveContext(_Operation, frozen=True, tag="remove_context", kw_only=True):
    context: str


class CommitChanges(_Step, frozen=True, tag="commit"):
    """A step that does nothing else."""


Operation: TypeAlias = (
    Run | Start | Attach | Feed | Signal | Resize | ListProcesses | ReadLogs
    | ReadFile | WriteFile | Stat | ListDirectory | MakeDirectory | Move | Remove | Watch
    | RunCode | CreateContext | ListContexts | RestartContext | RemoveContext
    | Connect | CommitChanges
)  # fmt: skip


class Started(Struct, frozen=True, tag="started"):
    pid: int
    dropped_bytes: int = 0  # of output that can no longer be replayed
    has_terminal: bool = False


class Exited(Struct, frozen=True, tag="exited"):
    exit_code: int  # 128 and the number of a signal
    signal: int | None
    timed_out: bool


class CodeEvent(Struct, frozen=True, kw_only=True):
    """One of these."""

    count: int | None = None  # first: how often its context has run code, with this time
    display: Display | None = None
    error: CodeError | None = None
