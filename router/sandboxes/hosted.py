"""One sandbox's life on the worker that has it: running, paused, and then killed or lost."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from msgspec import UNSET
from msgspec.structs import replace

from router.principal import Principal
from router.sandboxes.account import Account
from router.sandboxes.admission import mask_under, plan_under, terms_of
from router.sandboxes.box import Box, Boxes, BoxLost, Plan, Remains
from router.sandboxes.calls import OpenedCall
from router.sandboxes.meter import Meter
from router.sandboxes.records import SandboxRecord, lost_sandbox, no_such_sandbox, paused_sandbox
from router.sandboxes.steps import Steps
from router.sandboxes.stretch import Stretch
from router.station import Station
from router.terms import Terms
from twolane import RequestError, ServiceError, TwolaneError
from twolane._sandbox_messages import UpdateRequest
from twolane._sandbox_types import SandboxInfo, SandboxMetric

_log = logging.getLogger("twolane")
_REVIEW_EVERY_S = 2
_CHECK_FROZEN_EVERY_S = 10
_SETTLE_WITHIN_S = 2  # less than the desk waits for a sign of life


class HostedSandbox:
    def __init__(
        self, station: Station, boxes: Boxes, principal: Principal, record: SandboxRecord
    ) -> None:
        self.record = record
        self.stretch: Stretch | None = None  # while it runs
        self.is_gone = False  # from this worker
        self._station = station
        self._storage = station.storage
        self._boxes = boxes
        self._principal = principal
        self._lock = anyio.Lock(fast_acquire=True)
        self._saving = anyio.Lock(fast_acquire=True)
        self._changed = anyio.Event()
        self._idle_s = 0.0
        self._account = Account(station.storage, principal.name)
        self._checked_at = time.monotonic()

    @property
    def info(self) -> SandboxInfo:
        if stretch := self.stretch:
            stretch.tidy()
            self._extend_to(stretch.active_s + self._idle_s)
        return self.record.info

    async def live(self) -> None:
        """Until it is gone from this worker."""
        while not self.is_gone:
            due_s = (self.record.info.expires_s or float("inf")) - time.time()
            with anyio.move_on_after(min(max(due_s, 0.05), _REVIEW_EVERY_S)):
                await self._changed.wait()
            self._changed = anyio.Event()
            try:
                await self._review()
            except TwolaneError as error:
                if not self.is_gone:
                    _log.warning("The sandbox %s is not as it should be: %s", self.info.id, error)
                    await anyio.sleep(_REVIEW_EVERY_S)

    async def start(self, terms: Terms, saved_image: str | None) -> None:
        async with self._changing():
            plan = replace(plan_under(terms, self._station), saved_image=saved_image)
            self.record.progress.cpu_ms = 0
            stretch = self._take_up(await self._boxes.start(plan), plan, terms)
            await stretch.steps.load()
            await stretch.begin()
            await self._run_as(stretch, "started")

    async def give_up(self, earlier: SandboxRecord | None) -> None:
        """It did not start. If it had been lost, it stays so."""
        try:
            if self.stretch:
                await self.stretch.stop(no_such_sandbox(self.info.id))
                await self.stretch.box.remove()
            if earlier:
                self.record = replace(earlier, sequence=self.record.sequence)
                await self.save()
            else:
                await self._storage.sandboxes.remove(self._principal.name, self.record)
        finally:
            self._go()

    async def require_presence(self) -> None:
        """Whoever has had a call cut off and asks why must not hear that the sandbox is running."""
        if self.stretch and self.stretch.stopped_by:
            with anyio.move_on_after(_SETTLE_WITHIN_S):
                await self._lock.acquire()
                self._lock.release()
        if self.stretch and (why := self.stretch.stopped_by) and why.code == "unknown_sandbox":
            raise why
        if self.is_gone and self.record.info.state != "lost":
            raise self._absence()

    def call(self, name: str) -> OpenedCall:
        return self.running().call(name)

    async def metrics(self) -> list[SandboxMetric]:
        if not (stretch := self.stretch):
            return []
        if not stretch.meter.metrics:
            await stretch.meter.read()
        return list(stretch.meter.metrics)

    async def awake(self) -> Stretch:
        """For a call."""
        async with self._changing():
            if self.record.remains and self.record.info.auto_resume:
                await self._resume()
            return self.running()

    def running(self) -> Stretch:
        if self.stretch is None:
            raise self._absence()
        return self.stretch

    async def resume(self, idle_s: float | None) -> None:
        async with self._changing():
            spec = replace(self.record.spec, idle_s=idle_s or self.record.spec.idle_s)
            await terms_of(spec, self._principal, self._station)
            if self.record.remains:
                self.record.spec = spec
                await self._resume()
            elif self.stretch and idle_s and time.time() + idle_s > (self.info.expires_s or 0):
                self.record.spec, self._idle_s = spec, idle_s
                self.stretch.active_s = 0
                self._extend_to(time.time() + idle_s)

    async def update(self, request: UpdateRequest) -> None:
        async with self._changing():
            record, stretch = self.record, self.running() if request.idle_s else self.stretch
            spec = replace(record.spec, idle_s=request.idle_s or record.spec.idle_s)
            if request.allow_hosts is not None:
                spec = replace(spec, allow_hosts=request.allow_hosts)
            if request.keep_paused_s is not UNSET:
                spec = replace(spec, keep_paused_s=request.keep_paused_s)
            terms = await terms_of(spec, self._principal, self._station)
            record.spec = spec
            self._become(allow_hosts=terms.job.allow_hosts or [], keep_paused_s=spec.keep_paused_s)
            if stretch and request.idle_s:
                self._idle_s, stretch.active_s = request.idle_s, 0
                self._become(expires_s=time.time() + request.idle_s)
            if stretch and request.allow_hosts is not None:
                stretch.plan.egress = plan_under(terms, self._station).egress
            if not stretch and request.keep_paused_s is not UNSET:
                self._become(expires_s=spec.keep_paused_s and time.time() + spec.keep_paused_s)
            await self.save()

    async def pause(self, *, memory: bool = True) -> None:
        async with self._changing():
            await self._pause(memory=memory)

    async def kill(self) -> None:
        async with self._changing():
            await self._kill("killed")

    async def leave(self) -> None:
        """The worker is stopping. Only a paused sandbox keeps its container."""
        with suppress(TwolaneError):
            async with self._changing():
                if self.record.info.on_idle == "pause":
                    await self._pause(memory=True)
                elif stretch := self.stretch:
                    await self._finish(stretch, BoxLost("the service was stopped"))
                    await self._lose("the service was stopped")
        self._go()

    async def save(self) -> None:
        async with self._saving:
            if not await self._storage.sandboxes.save(self._principal.name, self.record):
                raise BoxLost("it was taken for lost, and has gone on elsewhere")

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[None]:
        async with self._lock:
            if self.is_gone:
                raise self._absence()
            try:
                yield
            except BoxLost as loss:
                await self._lose(loss.because)
                raise self._absence() from None

    async def _review(self) -> None:
        async with self._changing():
            stretch, info = self.stretch, self.info
            if stretch and stretch.loss:
                raise stretch.loss
            if stretch and stretch.excess:
                await self._kill(f"killed, as it {stretch.excess}")
            elif stretch and not (self._principal.key.is_admin or self._principal.key.password):
                await self._kill("killed, as its key was revoked")
            elif (
                info.expires_s
                and info.expires_s <= time.time()
                and (stretch or self.record.remains)
            ):
                is_kept = stretch and info.on_idle == "pause"
                await (self._pause(memory=True) if is_kept else self._kill("expired"))
            elif stretch and self._account.is_due:
                await self._note("running")
            elif (remains := self.record.remains) and remains.kind == "frozen":
                await self._check_on(remains)

    async def _check_on(self, remains: Remains) -> None:
        """Nothing else would tell that a restart of the engine has ended a frozen container."""
        if time.monotonic() - self._checked_at > _CHECK_FROZEN_EVERY_S:
            self._checked_at = time.monotonic()
            is_there = True  # an engine that is away may come back with it
            with suppress(ServiceError):
                is_there = await self._boxes.holds(remains)
            if not is_there:
                raise BoxLost("it was gone from the engine")

    async def _resume(self) -> None:
        record = self.record
        assert record.remains
        terms = await terms_of(record.spec, self._principal, self._station)
        plan = plan_under(terms, self._station)
        stretch = self._take_up(await self._boxes.resume(plan, record.remains), plan, terms)
        if record.restarts:
            try:
                await stretch.begin()
            except RequestError as refusal:
                raise BoxLost(refusal.message) from None
        await self._run_as(stretch, "resumed")

    def _take_up(self, box: Box, plan: Plan, terms: Terms) -> Stretch:
        mask, record = mask_under(terms), self.record
        steps = Steps(self._storage, self._principal, record, box, plan, mask, self.save)
        meter = Meter(box, plan.budget, record.progress.cpu_ms)
        self.stretch = Stretch(box, plan, steps, meter, mask, lambda: self._changed.set())
        self.stretch.watch()
        return self.stretch

    async def _run_as(self, stretch: Stretch, event: str) -> None:
        self._idle_s = stretch.plan.budget.timeout_s
        self.record.remains, self.record.restarts = None, False
        self._account.open()
        self._become(state="running", paused_as=None, expires_s=time.time() + self._idle_s)
        await self.save()
        await self._note(event)

    async def _pause(self, *, memory: bool) -> None:
        if not (stretch := self.stretch):
            return
        await stretch.stop(paused_sandbox(self.info))
        if not memory:
            await stretch.box.end_processes()
        try:
            await stretch.steps.take_quietly()
        except BoxLost:
            raise
        except TwolaneError as error:  # its changes are still in the container, for the next step
            _log.warning("The sandbox %s did not commit at its pause: %s", self.info.id, error)
        await stretch.meter.read()
        try:
            remains = await stretch.box.pause(with_memory=memory)
        except TwolaneError as error:
            raise BoxLost(f"it could not be paused ({error})") from error
        self.record.remains, self.record.restarts = remains, not memory
        keep_s = self.info.keep_paused_s
        self.stretch = None
        self._become(
            state="paused",
            paused_as=remains.kind,
            lost=None,
            expires_s=keep_s and time.time() + keep_s,
        )
        try:
            await self._account.note("paused", self.record, stretch.meter)
        finally:
            await self.save()

    async def _kill(self, why: str) -> None:
        if stretch := self.stretch:
            gone = RequestError("unknown_sandbox", f"The sandbox {self.info.id} was {why}.")
            await self._finish(stretch, gone)
        await self._storage.sandboxes.remove(self._principal.name, self.record)
        await self._let_go(why)

    async def _finish(self, stretch: Stretch, why: TwolaneError) -> None:
        await stretch.stop(why)
        try:
            await stretch.box.end_processes()
            await stretch.meter.read()
            if not stretch.excess:
                await stretch.steps.take_quietly()
        except TwolaneError as error:
            _log.warning("The sandbox %s did not commit at its end: %s", self.info.id, error)

    async def _lose(self, because: str) -> None:
        if self.stretch:
            await self.stretch.stop(BoxLost(because))
        remains = self.record.remains
        self.record.become_lost(because)
        try:
            with suppress(BoxLost):
                await self.save()
        finally:
            self.record.remains = remains
            await self._let_go(f"lost: {because}")

    async def _let_go(self, why: str) -> None:
        try:
            if self.stretch:
                await self.stretch.box.remove()
            elif self.record.remains:
                await self._boxes.discard(self.record.remains)
            await self._note(why)
        finally:
            self._go()

    def _go(self) -> None:
        self.stretch, self.is_gone = None, True
        self._changed.set()

    async def _note(self, what: str) -> None:
        await self._account.note(what, self.record, self.stretch.meter if self.stretch else None)

    def _become(self, **fields: object) -> None:
        self.record.info = replace(self.record.info, **fields)
        self._changed.set()

    def _extend_to(self, expires_s: float) -> None:
        if expires_s > (self.record.info.expires_s or 0):
            self.record.info = replace(self.record.info, expires_s=expires_s)

    def _absence(self) -> TwolaneError:
        info = self.record.info
        if info.state == "lost":
            return lost_sandbox(info)
        return no_such_sandbox(info.id) if self.is_gone else paused_sandbox(info)
