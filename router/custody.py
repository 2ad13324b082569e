"""A delivered job in one worker's hands: admit it, wait for its start, and run it at most once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress

import anyio
import msgspec

from router.accepted import Accepted
from router.admission import parse_job, unwrapped
from router.cancellations import Cancellations
from router.control import LISTEN_AFTER_S, answer_for
from router.endings import end_job, has_ended
from router.intake import Delivery
from router.journey import Handover
from router.logs import JOB
from router.results import bare_result, waited_too_long
from router.run import Run
from router.seats import Seats
from router.station import Station
from twolane import Error, RequestError, ServiceError, Status
from twolane._job import is_name
from workspace.stream import Taken

_log = logging.getLogger("twolane")
_ALONE_FROM_DELIVERY = 3
_PASSING_FAULTS = ("no_service", "storage_failed", "newer_format")
_LOST_ONCE = Error(
    "worker_lost", "The job's worker stopped, and `at_most_once` forbids starting it again."
)
_LOST_THRICE = Error(
    "worker_lost",
    "The job lost three workers, the last while it ran alone, so it is the likely cause.",
)


class Custody:
    def __init__(
        self, station: Station, seats: Seats, cancellations: Cancellations, delivery: Delivery
    ) -> None:
        self.started = False
        self._station = station
        self._storage = station.storage
        self._seats = seats
        self._cancellations = cancellations
        self._delivery = delivery
        self._alone = delivery.count >= _ALONE_FROM_DELIVERY

    async def see_through(self, on_start: Callable[[], Awaitable[None]]) -> None:
        """On return the job has ended, or is in the heavy queue."""
        if not (run := await self._admit()):
            return
        with self._cancellations.reaching(run):
            if await self._is_elsewhere(run):
                return
            async with AsyncExitStack() as seat:
                if not await self._wait_for_start(run, seat):
                    await run.end_without_running(Status.TIMED_OUT, waited_too_long(run.queue_s))
                    return
                self.started = True
                await on_start()
                if run.job.at_most_once or self._alone:
                    await self._run_on_record(run)
                else:
                    await self._run(run)
            await run.pass_on()

    async def _admit(self) -> Run | None:
        accepted, handover = await _job_of(self._delivery)
        if accepted is None:
            return None
        JOB.set(accepted)
        try:
            attachments = self._storage.attachments
            data = await unwrapped(accepted.data, accepted.principal.name, attachments)
            return Run(self._station, accepted, parse_job(data, accepted.id), handover)
        except RequestError as refusal:
            result = bare_result(accepted.id, Status.REJECTED, Error(refusal.code, refusal.message))
        if is_name(accepted.id):
            await end_job(self._storage, accepted, None, result)
        else:  # it cannot be stored under such an id, only announced
            subject = accepted.principal.public(f"results.{accepted.id}")
            with suppress(Exception):
                await self._storage.connection.publish(subject, msgspec.json.encode(result))
        return None

    async def _is_elsewhere(self, run: Run) -> bool:
        """Whether the job has ended or gone to the heavy queue already."""
        delivery, principal = self._delivery, run.accepted.principal
        again = delivery.count > 1
        # The pointer first, as it goes only after the job has ended.
        pointer = principal.private("heavy", run.accepted.sequence)
        if again and not delivery.from_heavy_queue and await principal.heavy.last(pointer):
            return True
        doubtful = (
            again or delivery.from_heavy_queue or self._cancellations.may_concern(run.accepted)
        )
        return doubtful and await has_ended(self._storage, run.accepted, run.job)

    async def _wait_for_start(self, run: Run, seat: AsyncExitStack) -> bool:
        """False if its `queue_s` passes first."""
        principal = run.accepted.principal
        with anyio.move_on_after(run.start_by_s - time.time()):
            if not self._delivery.from_heavy_queue:
                await self._storage.pacing.wait_for_slot(principal, run.start_by_s)
            await seat.enter_async_context(self._seats.all() if self._alone else self._seats.one())
            return time.time() < run.start_by_s
        return False

    async def _run_on_record(self, run: Run) -> None:
        """A mark is a start on record, so finding one means that the job's worker died in it."""
        once, marks = run.job.at_most_once, self._storage.marks
        place = f"{run.accepted.sequence}.{self._station.lane.name}"
        mark = run.accepted.principal.private("mark", place)
        try:
            await marks.append(mark, b"")
        except Taken:
            await run.end_without_running(Status.ABANDONED, _LOST_ONCE if once else _LOST_THRICE)
            return
        try:
            await self._run(run)
        finally:
            if not once or run.is_declined:
                with anyio.move_on_after(1, shield=True):
                    await marks.purge(subject=mark)

    async def _run(self, run: Run) -> None:
        listeners: list[asyncio.Task[None]] = []

        def listen() -> None:
            listeners.append(asyncio.create_task(answer_for(self._storage.connection, run)))

        delay_s = LISTEN_AFTER_S[self._station.lane.name]
        timer = asyncio.get_running_loop().call_later(delay_s, listen)
        try:
            await run.carry_out()
        except Exception as raised:
            fault = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            if isinstance(fault, ServiceError) and fault.code in _PASSING_FAULTS:
                raise
            _log.exception("The job met a fault in the service.")
            error = Error(getattr(fault, "code", "internal_error"), f"The service failed: {fault}")
            await run.end_without_running(Status.SETUP_FAILED, error)
        finally:
            timer.cancel()
            for listener in listeners:
                listener.cancel()


async def _job_of(delivery: Delivery) -> tuple[Accepted | None, Handover | None]:
    principal, message = delivery.principal, delivery.message
    if not delivery.from_heavy_queue:
        where = message.subject, delivery.sequence
        return Accepted.on(principal, *where, message.data, delivery.time_s), None
    handover = msgspec.json.decode(message.data, type=Handover)
    stored = await principal.jobs.at(handover.sequence)
    return Accepted.stored_as(principal, stored) if stored else None, handover
