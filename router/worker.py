"""The worker loop: takes jobs from the queues, and sees each to an ending or back to its queue."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

import anyio
import msgspec
from anyio.abc import TaskGroup, TaskStatus
from nats.aio.msg import Msg

from router.accepted import Accepted
from router.admission import parse_job, unwrapped
from router.control import LISTEN_AFTER_S, answer_for, cancellations_subject
from router.endings import end_job, has_ended
from router.explanation import explain
from router.intake import Delivery, Intake
from router.journey import Handover, Journey
from router.principal import ACK_WAIT_S, Principal
from router.requests import answer_requests
from router.results import bare_result
from router.run import Run
from router.seats import Seats
from router.station import Station
from twolane import Error, RequestError, ServiceError, Status
from twolane._job import is_name
from workspace.stream import Taken

_log = logging.getLogger("twolane")
_ALONE_FROM_DELIVERY = 3
_PASSING_FAULTS = ("no_service", "storage_failed", "newer_format")
_ACK, _WORKING, _RETURN, _RETURN_LATER = b"+ACK", b"+WPI", b"-NAK", b'-NAK {"delay":2000000000}'
_LOST_ONCE = Error(
    "worker_lost", "The job's worker stopped, and `at_most_once` forbids starting it again."
)
_LOST_THRICE = Error(
    "worker_lost",
    "The job lost three workers, the last while it ran alone, so it is the likely cause.",
)


class Worker:
    _tasks: TaskGroup

    def __init__(self, station: Station, *, stands_in_for_edge: bool = False) -> None:
        """With `stands_in_for_edge`, a heavy worker takes new jobs while no edge worker does."""
        self._station = station
        self._storage = station.storage
        self._stands_in_for_edge = stands_in_for_edge
        self._seats = Seats(station.lane.capacity)
        self._intakes: list[Intake] = []
        self._held: dict[str, Delivery] = {}
        self._runs: dict[tuple[str, int], Run] = {}
        self._all_done = anyio.Event()
        # A job up to this sequence may have been cancelled in the queue. No later one was.
        self._check_through: dict[str, int] = {}

    async def serve(
        self, stop: anyio.Event, grace_s: float, *, task_status: TaskStatus[None]
    ) -> None:
        """After `stop`, jobs get `grace_s` to end, and the rest go back to their queue."""
        await self._station.presence.refresh(self._station.lane)
        async with anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._station.presence.keep_fresh, self._station.lane)
            await self._storage.roster.follow(self._serve)
            self._tasks.start_soon(self._storage.roster.keep_fresh)
            self._tasks.start_soon(self._keep_alive)
            task_status.started()
            await stop.wait()
            with anyio.move_on_after(grace_s):
                for intake in self._intakes:
                    await intake.close()
                while self._held:
                    self._all_done = anyio.Event()
                    await self._all_done.wait()
            self._tasks.cancel_scope.cancel()

    async def _serve(self, principal: Principal) -> None:
        on_cancellation = partial(self._note_cancellation, principal)
        await self._storage.connection.subscribe(
            cancellations_subject(principal), cb=on_cancellation
        )
        await self._doubt_queued_jobs(principal)
        at_edge = self._station.lane.name == "edge"
        if at_edge or self._stands_in_for_edge:
            await answer_requests(
                self._storage.connection,
                principal.public("explain"),
                lambda _, data: explain(self._station, principal, data),
                self._tasks,
            )
        queues = [(principal.jobs if at_edge else principal.heavy, self._room)]
        if self._stands_in_for_edge:
            queues.append((principal.jobs, self._room_as_stand_in))
        for queue, room in queues:
            self._intakes.append(Intake(principal, queue, room, self._take))
            await self._intakes[-1].open()

    def _room(self) -> int:
        return 0 if self._seats.wanted_alone else self._station.lane.capacity - len(self._held)

    def _room_as_stand_in(self) -> int:
        return self._station.lane.capacity if self._station.presence.problem("edge") else 0

    async def _note_cancellation(self, principal: Principal, message: Msg) -> None:
        sequence = int(message.data)
        self._doubt_through(principal, sequence)
        if run := self._runs.get((principal.name, sequence)):
            run.cancel()

    async def _doubt_queued_jobs(self, principal: Principal) -> None:
        self._doubt_through(principal, (await principal.jobs.state()).last_seq)

    def _doubt_through(self, principal: Principal, sequence: int) -> None:
        self._check_through[principal.name] = max(
            sequence, self._check_through.get(principal.name, 0)
        )

    async def _keep_alive(self) -> None:
        statistics, reconnects = self._storage.connection.stats, 0
        while True:
            await anyio.sleep(ACK_WAIT_S / 6)
            for delivery in list(self._held.values()):
                await delivery.answer(_WORKING)
            if statistics["reconnects"] != reconnects:  # cancellations may have been missed
                with suppress(ServiceError):
                    for principal in self._storage.principals:
                        await self._doubt_queued_jobs(principal)
                    reconnects = statistics["reconnects"]
            for intake in self._intakes:
                await intake.top_up()

    def _take(self, delivery: Delivery) -> None:
        subject = delivery.message.subject
        already_here = subject in self._held  # a late heartbeat brought it round again
        self._held[subject] = delivery
        if not already_here:
            self._tasks.start_soon(self._see_through, delivery)

    async def _see_through(self, delivery: Delivery) -> None:
        verdict = _RETURN
        try:
            await self._admit_and_run(delivery)
            verdict = _ACK
        except Exception:
            _log.exception("Could not finish %s. It will be tried again.", delivery.message.subject)
            verdict = _RETURN_LATER
        finally:
            await self._held.pop(delivery.message.subject).answer(verdict)
            if not self._held:
                self._all_done.set()
        for intake in self._intakes:
            await intake.top_up()

    async def _admit_and_run(self, delivery: Delivery) -> None:
        accepted, journey = await _job_of(delivery)
        if accepted is None:
            return
        principal = accepted.principal
        try:
            data = await unwrapped(accepted.data, principal.name, self._storage.attachments)
            job = parse_job(data, accepted.id)
        except RequestError as refusal:
            await self._reject(accepted, Error(refusal.code, refusal.message))
            return
        run = self._runs[principal.name, accepted.sequence] = Run(
            self._station, accepted, job, journey
        )
        try:
            if not await self._is_elsewhere(delivery, run):
                await self._run_unless_abandoned(run, alone=delivery.count >= _ALONE_FROM_DELIVERY)
        finally:
            self._runs.pop((principal.name, accepted.sequence), None)

    async def _reject(self, accepted: Accepted, error: Error) -> None:
        result = bare_result(accepted.id, Status.REJECTED, error)
        if is_name(accepted.id):
            await end_job(self._storage, accepted, None, result)
        else:  # it cannot be stored under such an id, only announced
            subject = accepted.principal.public(f"results.{accepted.id}")
            with suppress(Exception):
                await self._storage.connection.publish(subject, msgspec.json.encode(result))

    async def _is_elsewhere(self, delivery: Delivery, run: Run) -> bool:
        """Whether the job has ended or gone to the heavy queue already."""
        principal, sequence = run.accepted.principal, run.accepted.sequence
        again = delivery.count > 1
        may_have_moved = again and not delivery.from_heavy_queue
        # The pointer first, as it goes only after the job has ended.
        if may_have_moved and await principal.heavy.last(principal.private("heavy", sequence)):
            return True
        doubtful = (
            again or delivery.from_heavy_queue or sequence <= self._check_through[principal.name]
        )
        return doubtful and await has_ended(self._storage, run.accepted, run.job)

    async def _run_unless_abandoned(self, run: Run, *, alone: bool) -> None:
        """A mark is a start on record, so finding one means that the job's worker died in it."""
        once = run.job.at_most_once
        async with self._seats.all() if alone else self._seats.one():
            if not (once or alone):
                await self._run(run)
                return
            place = f"{run.accepted.sequence}.{self._station.lane.name}"
            mark = run.accepted.principal.private("mark", place)
            try:
                await self._storage.marks.append(mark, b"")
            except Taken:
                await run.end_without_running(
                    Status.ABANDONED, _LOST_ONCE if once else _LOST_THRICE
                )
                return
            try:
                await self._run(run)
            finally:
                if not once:
                    with anyio.move_on_after(1, shield=True):
                        await self._storage.marks.purge(subject=mark)

    async def _run(self, run: Run) -> None:
        listeners: list[asyncio.Task[None]] = []

        def listen() -> None:
            listeners.append(asyncio.create_task(answer_for(self._storage.connection, run)))

        timer = asyncio.get_running_loop().call_later(
            LISTEN_AFTER_S[self._station.lane.name], listen
        )
        try:
            await run.carry_out()
        except Exception as raised:
            fault = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            if isinstance(fault, ServiceError) and fault.code in _PASSING_FAULTS:
                raise
            _log.exception("The job %s met a fault in the service.", run.accepted.id)
            error = Error(getattr(fault, "code", "internal_error"), f"The service failed: {fault}")
            await run.end_without_running(Status.SETUP_FAILED, error)
        finally:
            timer.cancel()
            for listener in listeners:
                listener.cancel()


async def _job_of(delivery: Delivery) -> tuple[Accepted | None, Journey | None]:
    principal, message = delivery.principal, delivery.message
    if not delivery.from_heavy_queue:
        where = message.subject, delivery.sequence
        return Accepted.on(principal, *where, message.data, delivery.time_s), None
    handover = msgspec.json.decode(message.data, type=Handover)
    stored = await principal.jobs.at(handover.sequence)
    return Accepted.stored_as(principal, stored) if stored else None, handover.journey
