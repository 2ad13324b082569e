"""One attempt in a container that is ready: files in, run under its budget, changes out."""

import asyncio
import posixpath
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated

import anyio
import msgspec
from msgspec import Meta, Struct

from heavy_runtime.agent import frames, layout
from heavy_runtime.agent_link import AgentLost
from heavy_runtime.change_collector import ChangeCollector, TooManyChanges
from heavy_runtime.command import command_for, inline_source
from heavy_runtime.container import MOST_PROCESSES, Container
from heavy_runtime.disk_watch import DiskWatch
from heavy_runtime.file_sender import send_snapshot
from heavy_runtime.leftovers import Leftovers
from heavy_runtime.proxy import serve_proxy
from heavy_runtime.tunnels import FRAMES as TUNNEL_FRAMES
from heavy_runtime.tunnels import Tunnels
from router.budgets import excess
from router.handler_call import handler_call
from router.lane import Attempt, Outcome, StreamName
from twolane import Error, Status

_STREAMS: dict[int, StreamName] = {frames.STDOUT: "stdout", frames.STDERR: "stderr"}
CONTAINER_LOST = "container_lost"
_BEFORE_START = {
    *TUNNEL_FRAMES,
    frames.MEASURED,
    frames.STARTED,
    frames.REFUSED,
    frames.START_FAILED,
}
_AFTER_START = {
    *TUNNEL_FRAMES,
    *_STREAMS,
    *frames.MOST_UNCOMMITTED,
    frames.MEASURED,
    frames.VALUE,
    frames.ENDED,
}
_STOP_GRACE_S = 30
_TOO_MANY_PROCESSES = Error(
    "too_many_processes",
    f"The program failed after it tried to have more than {MOST_PROCESSES} processes and threads. "
    "Run fewer at once.",
)

_Milliseconds = Annotated[float, Meta(ge=0, le=1e12)]


class Ending(Struct, frozen=True, kw_only=True):
    """The agent's report, made once every other process is dead."""

    exit_code: Annotated[int, Meta(ge=0, le=255)] | None  # None if the program was stopped
    wall_ms: _Milliseconds
    cpu_ms: _Milliseconds
    peak_memory_bytes: Annotated[int, Meta(ge=0, le=1 << 50)]
    killed_for_memory: bool
    lacked_processes: bool
    grown_bytes: int
    total_bytes: Annotated[int, Meta(ge=0)]
    changed_cache: bool


def _decoded(report: bytes) -> Ending:
    try:
        return msgspec.json.decode(report, type=Ending)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise AgentLost("its agent sent a malformed report") from error


@contextmanager
def until_cancelled(attempt: Attempt) -> Iterator[None]:
    """Leaves the block early if the job is cancelled."""
    with anyio.CancelScope() as scope:

        def leave(_: asyncio.Future[None]) -> None:
            scope.cancel()

        attempt.cancelled.add_done_callback(leave)
        try:
            yield
        finally:
            attempt.cancelled.remove_done_callback(leave)


class Execution:
    def __init__(self, container: Container, attempt: Attempt) -> None:
        self._container = container
        self._link = container.link
        self._attempt = attempt
        self._budget = attempt.budget
        self._most_disk_bytes = attempt.budget.write_bytes  # and what is sent in
        self._started = anyio.Event()
        self._started_at: float | None = None
        self._stopped_as: Status | None = None
        self._value = bytearray()
        self._disk = DiskWatch(container)
        self._leftovers = Leftovers(attempt)

    async def run(self) -> Outcome:
        checkout = self._container.checkout
        try:
            with until_cancelled(self._attempt):
                await self._load()
            if self._attempt.cancelled.done():
                return Outcome(status=Status.CANCELLED)
            # Until the agent says what it is.
            checkout.size_bytes = max(checkout.size_bytes, self._most_disk_bytes)
            kind, report = await self._supervise()
            if kind != frames.ENDED:
                return self._outcome_of_no_start(kind, report[:5000].decode(errors="replace"))
            ending = _decoded(report)
            outcome = self._outcome_of(ending)
            if self._attempt.keeps_changes:
                await self._collect(outcome)
        except AgentLost as loss:
            checkout.spoiled |= not checkout.sealed.is_set()
            return await self._outcome_of_loss(loss)
        checkout.size_bytes = ending.total_bytes
        self._leftovers.settle(outcome, checkout, changed_cache=ending.changed_cache)
        return outcome

    async def _load(self) -> None:
        attempt, link = self._attempt, self._link
        self._most_disk_bytes += await send_snapshot(self._container, attempt)
        if attempt.program.inline:
            name = attempt.program.path.encode()
            await link.queue(frames.SOURCE, name + b"\0" + inline_source(attempt))
        if attempt.job.calls_handler:
            name = posixpath.basename(layout.CALL).encode()
            await link.queue(frames.SOURCE, name + b"\0" + handler_call(attempt.job))
        if script := attempt.setup.start_script:
            name = posixpath.basename(layout.START_SCRIPT).encode()
            await link.queue(frames.SOURCE, name + b"\0" + script.encode())
        await link.queue(frames.STDIN, attempt.job.stdin.encode())

    async def _supervise(self) -> tuple[int, bytes]:
        """Returns the frame that ends the run."""
        await self._link.send(frames.RUN, msgspec.json.encode(command_for(self._attempt)))
        last: tuple[int, bytes] | AgentLost = AgentLost("its agent did not stop the program")
        async with anyio.create_task_group() as guards:
            guards.start_soon(self._guard_time, guards.cancel_scope)
            guards.start_soon(self._guard_disk, guards.cancel_scope)
            guards.start_soon(self._guard_cancellation, guards.cancel_scope)
            tunnels = Tunnels(self._link, guards, partial(serve_proxy, egress=self._attempt.egress))
            try:
                last = await self._relay(tunnels)
            except AgentLost as loss:  # raised below, or the task group would wrap it
                last = loss
            guards.cancel_scope.cancel()
        if isinstance(last, AgentLost):
            raise last
        return last

    async def _relay(self, tunnels: Tunnels) -> tuple[int, bytes]:
        while True:
            expected = _AFTER_START if self._started.is_set() else _BEFORE_START
            kind, payload = await self._link.receive(expected, patience_s=None)
            if kind in _STREAMS:
                self._attempt.output.write(_STREAMS[kind], payload)
            elif kind in TUNNEL_FRAMES:
                tunnels.take(kind, payload)
            elif kind == frames.STARTED:
                self._started_at = time.monotonic()
                self._started.set()
            elif kind == frames.MEASURED:
                self._disk.take(payload)
            elif kind in frames.MOST_UNCOMMITTED:
                self._leftovers.take(kind, payload)
            elif kind != frames.VALUE:
                return kind, payload
            elif len(self._value) + len(payload) <= frames.MAX_VALUE_BYTES:
                self._value += payload
            else:
                raise AgentLost("its agent sent too long a value")

    async def _guard_time(self, supervision: anyio.CancelScope) -> None:
        """The start script has as long as the program, and uses none of the program's time."""
        timeout_s = self._budget.timeout_s
        with anyio.move_on_after(
            timeout_s + (0 if self._attempt.setup.start_script else _STOP_GRACE_S)
        ):
            await self._started.wait()
        if self._started.is_set():
            await anyio.sleep(timeout_s)
        await self._stop(Status.TIMED_OUT, supervision)

    async def _guard_cancellation(self, supervision: anyio.CancelScope) -> None:
        await asyncio.wait([self._attempt.cancelled])
        await self._stop(Status.CANCELLED, supervision)

    async def _guard_disk(self, supervision: anyio.CancelScope) -> None:
        await self._disk.grown_past(self._budget.write_bytes)
        await self._stop(Status.DISK_EXCEEDED, supervision)

    async def _stop(self, status: Status, supervision: anyio.CancelScope) -> None:
        if self._stopped_as is None:
            self._stopped_as = status
            # An agent that does not obey goes with its container.
            supervision.deadline = anyio.current_time() + _STOP_GRACE_S
            with suppress(AgentLost):
                await self._link.send(frames.STOP)

    def _outcome_of_no_start(self, kind: int, said: str) -> Outcome:
        if self._stopped_as is Status.CANCELLED:
            return Outcome(status=Status.CANCELLED)
        if kind == frames.REFUSED:
            error = Error("cannot_start", f"The program could not be started: {said}.")
            return Outcome(status=Status.SETUP_FAILED, error=error)
        exit_code, _, last_lines = said.partition("\n")
        how = self._stopped_as and excess(self._stopped_as, self._budget)
        message = (
            f"The profile's start script {how or f'ended with exit code {exit_code}'}. "
            f"Mend its `start` in twolane.toml.\n{last_lines}"
        )
        error = Error("start_script_failed", message.rstrip())
        return Outcome(status=Status.SETUP_FAILED, error=error)

    def _outcome_of(self, ending: Ending) -> Outcome:
        status = self._status_of(ending)
        by_itself = status in (Status.SUCCEEDED, Status.FAILED)
        return Outcome(
            status=status,
            exit_code=ending.exit_code if by_itself else None,
            error=_TOO_MANY_PROCESSES
            if status is Status.FAILED and ending.lacked_processes
            else None,
            value=bytes(self._value) or None,
            wall_ms=ending.wall_ms,
            cpu_ms=ending.cpu_ms,
            peak_memory_bytes=ending.peak_memory_bytes,
        )

    def _status_of(self, ending: Ending) -> Status:
        budget = self._budget
        if ending.exit_code is None and self._stopped_as:
            return self._stopped_as
        # A program can pass a limit and end before the next measurement.
        if budget.cpu_ms is not None and ending.cpu_ms > budget.cpu_ms:
            return Status.CPU_EXCEEDED
        if ending.grown_bytes > budget.write_bytes:
            return Status.DISK_EXCEEDED
        if ending.exit_code == 0:  # even if it lost a child for lack of memory, it coped
            return Status.SUCCEEDED
        return Status.OUT_OF_MEMORY if ending.killed_for_memory else Status.FAILED

    async def _collect(self, outcome: Outcome) -> None:
        collector = ChangeCollector(self._link, self._attempt.snapshot, self._most_disk_bytes)
        await self._link.send(frames.COLLECT)
        try:
            outcome.changes = await collector.collect()
        except TooManyChanges:
            outcome.status, outcome.exit_code = Status.DISK_EXCEEDED, None
            outcome.error = Error(
                "too_many_changes",
                "The program changed more files than one commit holds. "
                "Pack them into an archive, or write them outside /workspace.",
            )
        else:
            if outcome.exit_code is not None:  # why a program was stopped matters more
                outcome.error = outcome.error or collector.error

    async def _outcome_of_loss(self, loss: AgentLost) -> Outcome:
        ran = self._started_at is not None
        wall_ms = 0 if self._started_at is None else (time.monotonic() - self._started_at) * 1e3
        if self._stopped_as:
            return Outcome(status=self._stopped_as, wall_ms=wall_ms)
        if await self._container.ran_out_of_memory():
            return Outcome(status=Status.OUT_OF_MEMORY, wall_ms=wall_ms)
        error = Error(
            CONTAINER_LOST,
            f"The job's container was lost {'with its changes' if ran else 'before the start'}: "
            f"{loss}. Run the job again, and `twolane doctor` if this repeats.",
        )
        status = Status.FAILED if ran else Status.SETUP_FAILED
        return Outcome(status=status, error=error, wall_ms=wall_ms, another_host_may=not ran)
