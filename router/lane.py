"""The seam between the router and a runtime."""

import asyncio
from typing import Literal, Protocol

from msgspec import Struct, field

from router.egress import Egress
from router.persistence import Fate, Persistence
from twolane import Error, Job, Status
from twolane._job import LaneName, Language
from workspace.entry import Changes, Reads
from workspace.snapshot import Snapshot

StreamName = Literal["stdout", "stderr"]

MAIN_FILES: dict[Language, str] = {
    "python": "main.py",
    "javascript": "main.js",
    "typescript": "main.ts",
    "shell": "main.sh",
    "wasm": "main.wasm",
}
# An attempt on trial that ends so is dropped, and its job moves.
OUTGROWN = (Status.UNSUPPORTED, Status.CPU_EXCEEDED, Status.OUT_OF_MEMORY, Status.DISK_EXCEEDED)


class Output(Protocol):
    def write(self, stream: StreamName, data: bytes) -> None:
        """Never blocks or fails, however much is written. Any thread may call it."""


class Budget(Struct, frozen=True, kw_only=True):
    """The limits of one attempt, which its lane enforces."""

    timeout_s: float  # counted from the program's start
    cpu_ms: float | None
    memory_bytes: int
    write_bytes: int
    cpus: float


class Program(Struct, frozen=True, kw_only=True):
    """What to run. `path` is relative to the working directory.

    A job's `code` goes by the name of its language's main file but is not in the directory
    (`inline`), so it never hides, replaces or gets listed beside the workspace's own files.
    """

    path: str
    source: bytes
    inline: bool


class Setup(Struct, frozen=True, kw_only=True):
    """What a job's profile says of its container, beyond the job's own fields."""

    root: bool = False
    start_script: str | None = None  # for bash or sh, in the working directory, before the program
    runtime: str | None = None  # an OCI runtime, by the engine's name for it


class Attempt(Struct, kw_only=True):
    """One try at a job, in one lane."""

    job: Job  # with its profile's defaults filled in, and its secrets in `env`
    program: Program
    env: dict[str, str]  # the whole environment, apart from what an image adds
    snapshot: Snapshot
    keeps_changes: bool  # if not, a lane need not collect what the program wrote
    budget: Budget  # replaced by a larger one if the job can no longer move, so read it afresh
    egress: Egress
    output: Output
    cancelled: asyncio.Future[None]  # once done, stop the program and return `cancelled`
    on_trial: bool = False
    principal: str = ""  # whose job it is: cached paths are never shared between principals
    setup: Setup = Setup()
    persistence: Persistence = Persistence()
    updates_cache: bool = False  # if it ends by itself, keep its cached paths for the next job


class Outcome(Struct, kw_only=True):
    """How an attempt ended. A program that was stopped still reports its changes and usage."""

    status: Status
    exit_code: int | None = None
    # With `unsupported`: a clause about the program, such as "imports numpy, which the edge lacks".
    need: str | None = None
    # Only where the status does not say it all: the router words cancellation and passed budgets.
    error: Error | None = None
    another_host_may: bool = False  # it did not start or end, for a cause that is this host's
    value: bytes | None = None  # the JSON of what a handler returned, as the guest reported it
    changes: Changes = {}  # relative to the snapshot, with contents already in its store
    # The topmost ignored and cached paths that exist at the end, if they are not in `changes`.
    uncommitted: dict[str, Fate] = {}
    reads: Reads = field(default_factory=Reads)
    wall_ms: float = 0
    cpu_ms: float = 0
    peak_memory_bytes: int = 0
    container_ms: float = 0


class Gaps:
    """What a lane is known to lack for one language: by default, nothing."""

    def lacks_module(self, name: str) -> bool:
        """Whether importing this, if it is not the job's own file, must end `unsupported`."""
        return False

    def lacking_members(self, module: str) -> frozenset[str]:
        """Those that a program cannot use without ending so. The module "" holds the globals."""
        return frozenset()


class Lane(Protocol):
    @property
    def name(self) -> LaneName: ...

    @property
    def capacity(self) -> int:
        """How many attempts a worker should have with this lane now. At first, the most ever."""

    @property
    def spares(self) -> int:
        """How many sandboxes stand started, and wait for a job."""

    async def problem(self) -> Error | None:
        """Why this lane cannot run jobs at the moment, with the fix."""

    def gaps(self, language: Language) -> Gaps: ...

    async def run(self, attempt: Attempt) -> Outcome:
        """Run the program where no other has run. Whatever it does, this returns an outcome.

        If the calling task is cancelled, nothing of the attempt is left behind.
        """
