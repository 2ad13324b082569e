"""A sandbox from one start or resumption to the next pause or its end: it serves calls."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio

from router.masking import Mask, StreamFilter
from router.sandboxes.box import Box, BoxLost, Conversation, Plan
from router.sandboxes.calls import OpenedCall
from router.sandboxes.meter import Meter
from router.sandboxes.steps import Steps
from twolane import RequestError, TwolaneError
from twolane._operations import Connect, Operation, Signal
from twolane._sandbox_messages import OpenCall, Piece, StreamName

_log = logging.getLogger("twolane")
_MOST_OPEN_CALLS = 256
_MOST_ENDED_CALLS = 512  # whose last page may be asked for again
_STREAMS: tuple[StreamName, ...] = ("stdout", "stderr", "json")


class Stretch:
    def __init__(
        self,
        box: Box,
        plan: Plan,
        steps: Steps,
        meter: Meter,
        mask: Mask | None,
        on_change: Callable[[], None],
    ) -> None:
        self.box = box
        self.plan = plan
        self.steps = steps
        self.meter = meter
        self.loss: BoxLost | None = None
        self.excess: str | None = None
        self.active_s = 0.0  # when a call was last open
        self.stopped_by: TwolaneError | None = None
        self._holds = 0
        self._mask = mask
        self._on_change = on_change
        self._calls: dict[str, OpenedCall] = {}
        self._open: dict[OpenedCall, Operation] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._watching = anyio.CancelScope()

    async def begin(self) -> None:
        with self._masking_refusals():
            await self.box.begin()

    def watch(self) -> None:
        self._in_background(self._watch())

    def tidy(self) -> None:
        for name, call in list(self._calls.items()):
            if call.has_lapsed:
                call.end(fault=_no_such_call())
                del self._calls[name]
        if self._holds or not all(each.is_glance for each in self._open.values()):
            self.active_s = time.time()

    @contextmanager
    def held(self) -> Iterator[None]:
        """For work that is no call, during which the sandbox is not idle."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self.active_s = time.time()

    def call(self, name: str) -> OpenedCall:
        if name not in self._calls:
            raise _no_such_call()
        return self._calls[name]

    def open(self, request: OpenCall) -> OpenedCall:
        if request.call not in self._calls:  # else it was sent twice
            if len(self._open) >= _MOST_OPEN_CALLS:
                message = f"A sandbox may have {_MOST_OPEN_CALLS} calls open. Close some."
                raise RequestError("too_many_calls", message)
            if len(self._calls) >= _MOST_OPEN_CALLS + _MOST_ENDED_CALLS:
                del self._calls[next(name for name, each in self._calls.items() if each.done)]
            self._calls[request.call] = call = OpenedCall()
            self._open[call] = request.do
            self._in_background(self._serve(request, call))
        return self._calls[request.call]

    async def stop(self, why: TwolaneError) -> None:
        """Cuts its calls off. A step that is under way is finished."""
        self.stopped_by = why
        self._watching.cancel()
        for call in list(self._open):
            call.end(fault=why)
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, request: OpenCall, call: OpenedCall) -> None:
        operation = request.do
        try:
            with call.scope, self._masking_refusals():
                if not (operation.is_glance or isinstance(operation, Connect | Signal)):
                    await self.steps.catch_up()
                await self._perform(operation, call)
            if operation.is_step and not self._watching.cancel_called:
                self.meter.may_have_written = True
                if call.done:  # its caller has gone
                    await self.steps.take_quietly()
                else:
                    call.end(await self.steps.take())
        except Exception as fault:
            if isinstance(fault, BoxLost):
                self._note_loss(fault)
            call.end(fault=fault)
        finally:
            call.end()
            del self._open[call]
            if not operation.is_glance:
                self.active_s = time.time()

    async def _perform(self, operation: Operation, call: OpenedCall) -> None:
        mask = None if isinstance(operation, Connect) else self._mask
        filters = {name: StreamFilter(mask) for name in _STREAMS} if mask else {}
        async with self.box.perform(operation) as conversation:
            feeding = asyncio.create_task(_feed(call, conversation))
            try:
                async for piece in conversation:
                    if piece.stream == "json":  # a value comes after the output before it
                        await _flush(filters, call, "stdout", "stderr")
                    data = filters[piece.stream].feed(piece.data) if filters else piece.data
                    if data:
                        await call.put(Piece(piece.stream, data))
                await _flush(filters, call, *_STREAMS)
            finally:
                feeding.cancel()

    async def _watch(self) -> None:
        async def for_loss() -> None:
            self._note_loss(await self.box.lost())

        async def for_excess() -> None:
            while not (self.excess or self.loss):
                with self._noting_faults():
                    self.excess = await self.meter.until_excess()
            self._on_change()

        async def for_ends() -> None:
            while not self.loss:
                with self._noting_faults():
                    await self.box.await_unwatched_end()
                    await self.steps.take_quietly()
                    continue
                await anyio.sleep(1)

        with self._watching:
            async with anyio.create_task_group() as watchers:
                for watcher in (for_loss, for_excess, for_ends):
                    watchers.start_soon(watcher)

    @contextmanager
    def _masking_refusals(self) -> Iterator[None]:
        try:
            yield
        except RequestError as refusal:
            message = self._mask.json(refusal.message) if self._mask else refusal.message
            raise RequestError(refusal.code, message) from None

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except BoxLost as loss:
            self._note_loss(loss)
        except TwolaneError as error:
            _log.warning("A sandbox was not looked after this time: %s", error)

    def _note_loss(self, loss: BoxLost) -> None:
        self.loss = self.loss or loss
        self._on_change()


async def _feed(call: OpenedCall, conversation: Conversation) -> None:
    with suppress(anyio.ClosedResourceError):
        async for data in call.input:
            await conversation.send(data)
        await conversation.end_input()


async def _flush(
    filters: dict[StreamName, StreamFilter], call: OpenedCall, *names: StreamName
) -> None:
    for name in names if filters else ():
        if data := filters[name].feed(b"", last=True):
            await call.put(Piece(name, data))


def _no_such_call() -> RequestError:
    return RequestError("unknown_call", "The call has lapsed, or its sandbox was paused meanwhile.")
