"""The worker loop: takes jobs from the queues, and sees each to an ending or back to its queue."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain

import anyio
from anyio.abc import TaskGroup, TaskStatus

from router.appetite import Appetite
from router.cancellations import Cancellations
from router.custody import Custody
from router.explanation import explain
from router.intake import Delivery, Intake
from router.principal import ACK_WAIT_S, Principal
from router.requests import answer_requests
from router.seats import Seats
from router.station import Station
from router.turnstile import Turnstile
from twolane import ServiceError

_log = logging.getLogger("twolane")
_ACK, _WORKING, _RETURN, _RETURN_LATER = b"+ACK", b"+WPI", b"-NAK", b'-NAK {"delay":2000000000}'


class Worker:
    _tasks: TaskGroup

    def __init__(self, station: Station, *, stands_in_for_edge: bool = False) -> None:
        """With `stands_in_for_edge`, a heavy worker takes new jobs while no edge worker does."""
        self._station = station
        self._storage = station.storage
        self._stands_in_for_edge = stands_in_for_edge
        self._appetite = Appetite(station.lane)
        self._cancellations = Cancellations(station.storage.connection)
        self._seats = Seats(station.lane.capacity)
        self._turnstile = Turnstile()
        self._intakes = defaultdict[str, list[Intake]](list)
        self._held: dict[str, Delivery] = {}
        self._all_done = anyio.Event()

    async def serve(
        self, stop: anyio.Event, grace_s: float, *, task_status: TaskStatus[None]
    ) -> None:
        """After `stop`, jobs get `grace_s` to end, and the rest go back to their queue."""
        await self._station.fitness.report()
        async with anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._station.fitness.keep_reporting)
            await self._storage.roster.follow(self._serve)
            self._tasks.start_soon(self._storage.roster.keep_fresh)
            self._tasks.start_soon(self._keep_alive)
            task_status.started()
            await stop.wait()
            with anyio.move_on_after(grace_s):
                for intake in self._all_intakes():
                    await intake.close()
                while self._held:
                    self._all_done = anyio.Event()
                    await self._all_done.wait()
            self._tasks.cancel_scope.cancel()

    async def _serve(self, principal: Principal) -> None:
        await self._cancellations.follow(principal)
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
            window = self._appetite.window
            intake = Intake(principal, queue, window, partial(room, principal), self._take)
            self._intakes[principal.name].append(intake)
            await intake.open()

    def _room(self, principal: Principal) -> int:
        if self._seats.wanted_alone or not self._station.fitness.takes_jobs:
            return 0
        return self._appetite.room_for(principal)

    def _room_as_stand_in(self, principal: Principal) -> int:
        return self._room(principal) if self._station.presence.problem("edge") else 0

    def _all_intakes(self) -> list[Intake]:
        return list(chain.from_iterable(self._intakes.values()))

    async def _keep_alive(self) -> None:
        statistics, reconnects = self._storage.connection.stats, 0
        while True:
            await anyio.sleep(ACK_WAIT_S / 6)
            self._station.fitness.jobs = len(self._held)
            for delivery in list(self._held.values()):
                await delivery.answer(_WORKING)
            if statistics["reconnects"] != reconnects:  # cancellations may have been missed
                with suppress(ServiceError):
                    for principal in self._storage.principals:
                        await self._cancellations.doubt_queued_jobs(principal)
                    reconnects = statistics["reconnects"]
            await _top_up(self._all_intakes())

    def _take(self, delivery: Delivery) -> None:
        subject = delivery.message.subject
        already_here = subject in self._held  # a late heartbeat brought it round again
        self._held[subject] = delivery
        if not already_here:
            self._appetite.note_taken(delivery.principal)
            self._tasks.start_soon(self._see_through, delivery)

    async def _see_through(self, delivery: Delivery) -> None:
        principal, verdict = delivery.principal, _RETURN
        custody = Custody(self._station, self._seats, self._cancellations, delivery)
        try:
            await self._turnstile.enter(principal.name)
            await custody.see_through(on_start=partial(self._note_start, principal))
            verdict = _ACK
        except Exception:
            _log.exception("Could not finish the job. It will be tried again.")
            verdict = _RETURN_LATER
        finally:
            self._appetite.note_gone(principal, started=custody.started)
            await self._held.pop(delivery.message.subject).answer(verdict)
            if not self._held:
                self._all_done.set()
        short = self._appetite.is_short_of_room
        await _top_up(self._all_intakes() if short else self._intakes[principal.name])

    async def _note_start(self, principal: Principal) -> None:
        self._appetite.note_started(principal)
        await _top_up(self._intakes[principal.name])


async def _top_up(intakes: Iterable[Intake]) -> None:
    for intake in intakes:
        await intake.top_up()
