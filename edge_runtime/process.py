"""Runs one guest within its budget, and is what its host functions see of the job."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from edge_runtime.descriptors import Descriptors
from edge_runtime.endings import Stop
from edge_runtime.filesystem import Filesystem
from edge_runtime.http import HttpSession, NetworkError
from edge_runtime.machine import Instance, Template
from edge_runtime.waiting import Errand
from router.lane import Attempt
from twolane import Status

T = TypeVar("T")
# Called with the `Process` and the guest's arguments. Returning None gives the guest 0.
HostFunction: TypeAlias = Callable[..., Coroutine[Any, Any, int | None]]

# A hop to a thread costs as much as a tiny job, so a guest first runs on the event loop.
_TURN_ON_LOOP_S = 0.003
_TURN_ON_THREAD_S = 0.02
# Wasmtime's own cap would be an error that a guest can catch, so ours is the lower, and is checked
# at every tick. The room between them can only be touched for that long.
_HARD_MEMORY_FACTOR = 8
_LARGEST_IMAGE_BYTES = 48 << 20
_GROW_REFUSED = 0xFFFFFFFF


def _yield_to_the_event_loop() -> None:
    if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 5)


_computing = ThreadPoolExecutor(2, "guest", _yield_to_the_event_loop)


class Process:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.files = Filesystem(attempt.snapshot, attempt.budget.write_bytes)
        self.descriptors = Descriptors(self.files, attempt.job.stdin.encode(), attempt.output)
        self.started_at = time.monotonic()
        self.peak_memory_bytes = 0
        self.computing = False  # whether it has outlasted its turn on the event loop
        self.value: bytes | None = None  # the JSON of what the handler returned
        self.state: Any = None  # the language's own
        self.after_turn: Callable[[], None] | None = None  # however the guest's turn ended
        self.instance: Instance
        self._http: HttpSession | None = None
        self._image_bytes = 0
        self._spent_s = 0.0
        self._turn_began = 0.0
        self._call: Coroutine[Any, Any, int | None] | None = None
        self._errand: Errand | None = None
        self._answer: Any = None
        self._ending: BaseException | None = None

    @property
    def cpu_s(self) -> float:
        return self._spent_s + (time.thread_time() - self._turn_began if self._turn_began else 0)

    @property
    def own_bytes(self) -> int:
        """The memory that it does not share with other instances."""
        return max(self.peak_memory_bytes - self._image_bytes, 0) + self.files.bytes_held

    @property
    def http(self) -> HttpSession:
        self._http = self._http or HttpSession(self.attempt.egress)
        return self._http

    def charge(self, cpu_s: float) -> None:
        """Bill work done for the guest elsewhere. Only an errand may, as no turn is under way."""
        self._spent_s += cpu_s

    async def start(self, template: Template) -> None:
        """Make the instance. `close` it whatever happens."""
        began = time.thread_time()
        limit = self.attempt.budget.memory_bytes
        # Until it has started, its memory cannot be seen, so it gets no room beyond its limit.
        self.instance = Instance(template, self, max(limit, _LARGEST_IMAGE_BYTES))
        self.instance.start()
        self._spent_s += time.thread_time() - began
        await self._drive()
        self.instance.cap_memory(limit * _HARD_MEMORY_FACTOR)
        self._image_bytes = self.peak_memory_bytes

    async def call(self, name: str, *arguments: int) -> None:
        """Run an export until it returns. Raises `Stop` or `Trap` if the program ends first."""
        self.instance.call(name, arguments)
        await self._drive()

    def close(self) -> None:
        if self._call:
            self._call.close()
        if hasattr(self, "instance"):
            self.instance.close()
        self._ending = self.state = self.after_turn = None

    async def disconnect(self) -> None:
        if self._http:
            await self._http.aclose()

    async def _drive(self) -> None:
        done = self._take_turn(_TURN_ON_LOOP_S)
        while not done:
            self.computing = not self._errand
            if self._errand:
                await self._run_errand(self._errand)
                done = self._take_turn(_TURN_ON_LOOP_S)
            else:
                done = await self._take_turn_on_thread()

    def _take_turn(self, length_s: float) -> bool:
        self._turn_began = time.thread_time()
        turn_ends = self._spent_s + length_s
        try:
            while True:
                done = self.instance.poll()
                self.check_memory()
                if self._ending:
                    raise self._ending
                if done:
                    return True
                self._check_time()
                if self._errand or self.cpu_s >= turn_ends:
                    return False
        finally:
            self._spent_s, self._turn_began = self.cpu_s, 0
            if self.after_turn:
                self.after_turn()

    async def _take_turn_on_thread(self) -> bool:
        turn = _computing.submit(self._take_turn, _TURN_ON_THREAD_S)
        try:
            return await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            # The instance is about to be freed, so the thread must be out of it: one tick at most.
            self._ending = Stop(Status.CANCELLED)
            if not turn.cancel():
                turn.exception()
            raise

    async def _run_errand(self, errand: Errand) -> None:
        try:
            self._answer = await self.wait_for(errand())
        except NetworkError as error:
            self._answer = error
        self._errand = None

    async def wait_for(self, work: Awaitable[T]) -> T:
        """Raises `Stop` if the job is cancelled or runs out of time first."""
        running = asyncio.ensure_future(work)
        try:
            while not running.done():
                await asyncio.wait(
                    (running, self.attempt.cancelled),
                    timeout=self._seconds_left(),
                    return_when=asyncio.FIRST_COMPLETED,
                )
                self._check_time()
        finally:
            running.cancel()
        return running.result()

    def _seconds_left(self) -> float:
        return self.started_at + self.attempt.budget.timeout_s - time.monotonic()

    def _check_time(self) -> None:
        cpu_ms = self.attempt.budget.cpu_ms
        if self.attempt.cancelled.done():
            raise Stop(Status.CANCELLED)
        if cpu_ms is not None and self.cpu_s * 1000 >= cpu_ms:
            raise Stop(Status.CPU_EXCEEDED)
        if self._seconds_left() <= 0:
            raise Stop(Status.TIMED_OUT)

    def check_memory(self) -> None:
        size, limit = self.instance.memory_size(), self.attempt.budget.memory_bytes
        self.peak_memory_bytes = min(size, limit)
        if size > limit:
            raise Stop(Status.OUT_OF_MEMORY)

    def begin_call(self, function: HostFunction, arguments: tuple[Any, ...]) -> None:
        try:
            self._call = function(self, *arguments)
        except TypeError as mismatch:  # the module imported it under another signature
            self._ending = mismatch

    def finish_call(self) -> int | None:
        if self._call is None or self._errand or self._ending:
            return None
        answer, self._answer = self._answer, None
        try:
            failed = isinstance(answer, NetworkError)
            self._errand = self._call.throw(answer) if failed else self._call.send(answer)
        except StopIteration as returned:
            self._call = None
            return returned.value or 0
        except BaseException as ending:  # it cannot cross Wasmtime's frames, so it goes round them
            self._ending = ending
        return None


async def grown(process: Process, previous_pages: int) -> int:
    """The `host.grown` import that the linker adds."""
    if previous_pages == _GROW_REFUSED:
        raise Stop(Status.OUT_OF_MEMORY)
    process.check_memory()
    return previous_pages
