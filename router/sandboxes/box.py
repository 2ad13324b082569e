"""The seam between the router and whatever holds a sandbox's processes.

What the box refuses is a `RequestError`. Any call may fail with `BoxLost`.
"""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from msgspec import Struct

from router.egress import Egress
from router.lane import Budget, Setup
from twolane import Error, Job, ServiceError
from twolane._operations import Operation
from twolane._sandbox_messages import Piece
from workspace.entry import Changes, Entry
from workspace.snapshot import ContentStore, Snapshot


class BoxLost(ServiceError):
    def __init__(self, because: str) -> None:
        super().__init__("sandbox_lost", f"The sandbox's container was lost: {because}.")
        self.because = because


class Plan(Struct, kw_only=True):
    job: Job  # for its image, packages and hosts
    env: dict[str, str]
    budget: Budget
    setup: Setup
    left_out: list[str]  # patterns of what is not committed
    egress: Egress  # replaced when the hosts change, so read it afresh
    saved_image: str | None = None  # from `Box.save_image`, instead of the job's


class Remains(Struct, frozen=True, kw_only=True):
    """What a paused box is on its host."""

    kind: Literal["frozen", "checkpointed"]
    container: str
    volume: str
    memory_bytes: int


class Collected(Struct, frozen=True):
    changes: Changes
    left_out: list[str]  # paths that are new since the last time
    error: Error | None  # about changes that no workspace can hold


class Reading(Struct, frozen=True):
    cpu_ms: float  # in all its life
    memory_bytes: int


class Conversation(Protocol):
    async def send(self, data: bytes) -> None:
        """Dropped if the operation has ended."""

    async def end_input(self) -> None: ...

    def __aiter__(self) -> AsyncIterator[Piece]: ...


class Box(Protocol):
    async def lost(self) -> BoxLost:
        """Waits for that."""

    def perform(self, operation: Operation) -> AbstractAsyncContextManager[Conversation]: ...

    async def begin(self) -> None:
        """Set the environment, and run the start script."""

    async def await_unwatched_end(self) -> None:
        """Of a process that no operation follows."""

    async def collect(self, base: Snapshot) -> Collected:
        """What has changed since the last `settle`."""

    async def settle(self, held: Collection[str]) -> None:
        """`held` was not stored anywhere, so nothing may overwrite it."""

    async def receive(
        self, entries: Iterable[tuple[str, Entry | None]], contents: ContentStore
    ) -> list[str]:
        """In order, each path by itself. Returns those where something uncommitted was."""

    async def measure(self) -> Reading: ...

    async def written_bytes(self) -> int: ...

    async def end_processes(self) -> None: ...

    async def save_image(self, name: str) -> None:
        """Of all its files that are not committed."""

    async def pause(self, *, with_memory: bool) -> Remains:
        """Its operations are cut off, and it is of no further use."""

    async def remove(self) -> None: ...


class Boxes(Protocol):
    """All fail with `ServiceError`."""

    async def start(self, plan: Plan) -> Box: ...

    async def resume(self, plan: Plan, remains: Remains) -> Box: ...

    async def holds(self, remains: Remains) -> bool:
        """Whether it is still as its pause left it."""

    async def discard(self, remains: Remains) -> None: ...

    async def adopt(self, paused: list[Remains], saved_images: Collection[str]) -> list[Remains]:
        """Remove all else that earlier workers left. Returns those that are still there."""

    async def remove_image(self, name: str) -> None: ...
