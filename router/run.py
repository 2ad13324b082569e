"""One job's stay with one worker: classify, attempt, then end it or hand it to the heavy lane."""

import asyncio
import math
import time
from contextlib import AsyncExitStack, suppress

import anyio
import msgspec
from msgspec.structs import replace

from router import results
from router.accepted import Accepted
from router.budgets import excess
from router.classification import Choice, classify
from router.conclusion import Conclusion
from router.endings import end_job, log_of
from router.journey import Handover, Journey
from router.lane import OUTGROWN, Attempt, Outcome
from router.live_output import LiveOutput
from router.metrics import CONFLICTS, MOVES
from router.profiles import queue_s_of
from router.programs import program_for, snapshot_for
from router.station import Station
from router.terms import Terms, attempt_under, terms_for
from twolane import Error, Job, RequestError, ServiceError, Status
from workspace.stream import Taken

_EDGE_OUTPUT_HOLD_S = 0.25
_PAUSE_BETWEEN_PASSES_S = 0.5
_MOST_LOST_ATTEMPTS = 5  # in case it is the job that brings its engine down


class Run:
    def __init__(self, station: Station, accepted: Accepted, job: Job, handover: Handover | None):
        """A job has a `handover` once it has been through the front door."""
        self.accepted = accepted
        self.job = job
        self.queue_s = queue_s_of(job, station.profiles)
        self.start_by_s = accepted.time_s + (self.queue_s or math.inf)
        self.cancelled: asyncio.Future[None] = asyncio.Future()
        self.live: LiveOutput | None = None
        self._station = station
        self._storage = station.storage
        self._lane = station.lane
        # Once handed over, a job is not classified again.
        self._choice = Choice("heavy", handover.journey.reason) if handover else None
        self._journey = handover.journey if handover else Journey()
        self._handover = handover or Handover(accepted.sequence, self._journey)
        self._declined_by: frozenset[str] | None = None
        self._workspace = log_of(job, station.storage)
        self._terms: Terms | None = None
        self._reruns = 0

    @property
    def is_declined(self) -> bool:
        """Whether it could not start here, and another host may do better."""
        return self._declined_by is not None

    def cancel(self) -> None:
        if not self.cancelled.done():
            self.cancelled.set_result(None)

    async def carry_out(self) -> None:
        async with AsyncExitStack() as turn:
            turn.callback(self._discard_output)
            while contested := await self._try_once():
                assert self._workspace
                if self._reruns == 0:
                    place = self._workspace.turns.queue(self.accepted.key, contested)
                    ready = await turn.enter_async_context(place), self.cancelled
                    await asyncio.wait(ready, return_when=asyncio.FIRST_COMPLETED)
                self._reruns += 1

    async def end_without_running(self, status: Status, error: Error) -> None:
        result = results.bare_result(self.accepted.id, status, error, self.job, self._journey)
        await end_job(self._storage, self.accepted, self.job, result)

    async def pass_on(self) -> None:
        """By a new pointer, since a job that is returned thrice counts as having lost workers."""
        if self._declined_by is None:
            return
        if self._station.presence.host in self._handover.declined_by:
            await anyio.sleep(_PAUSE_BETWEEN_PASSES_S)  # the other hosts are busy
        passes = self._handover.passes + 1
        await self._hand_over(replace(self._handover, passes=passes, declined_by=self._declined_by))

    async def _try_once(self) -> list[str] | None:
        """Returns the paths to contend for if the job has to run again."""
        try:
            self._terms = terms = self._terms or await terms_for(
                self.job, self.accepted.principal, self._station
            )
            snapshot = await snapshot_for(self.job, self._storage.store, terms.scope)
            program = await program_for(self.job, snapshot)
        except RequestError as error:
            await self.end_without_running(Status.REJECTED, Error(error.code, error.message))
            return None
        if self._choice is None:
            self._choice = await classify(terms, program, snapshot, self._station)
            if not await self._settle(self._choice):
                return None
        free_to_move = self._choice.lane == "edge" and not self._choice.stays_because
        if self.cancelled.done():
            await self.end_without_running(Status.CANCELLED, results.CANCELLED)
            return None

        live = self._begin_output()
        attempt, veil = attempt_under(
            terms,
            program,
            snapshot,
            self._station,
            output=live.transcript,
            cancelled=self.cancelled,
            on_trial=free_to_move and not self._station.presence.problem("heavy"),
        )
        outcome = await self._lane.run(attempt)
        if veil:
            veil.output.flush()
            outcome.need = veil.mask.json(outcome.need)
        if outcome.another_host_may and await self._decline(attempt, outcome, live):
            return None
        if free_to_move and outcome.status in OUTGROWN and await self._may_move(attempt):
            MOVES.labels(outcome.status.value).inc()
            await self._drop(outcome, live, "moved")
            reason = outcome.need or f"{excess(outcome.status, attempt.budget)} at the edge"
            await self._settle(Choice("heavy", reason))
            return None
        await live.finish()
        contested = await Conclusion(
            station=self._station,
            accepted=self.accepted,
            attempt=attempt,
            outcome=outcome,
            transcript=live.transcript,
            journey=self._journey,
            reruns=self._reruns,
            veil=veil,
            stays_because=self._choice.stays_because,
        ).reach()
        if contested:
            CONFLICTS.labels("rerun").inc()
            await self._drop(outcome, live, "rerun")
        return contested

    async def _decline(self, attempt: Attempt, outcome: Outcome, live: LiveOutput) -> bool:
        has_run = outcome.status is Status.FAILED
        is_last = self.job.at_most_once or len(self._journey.attempts) >= _MOST_LOST_ATTEMPTS
        if attempt.egress.had_effect or (has_run and is_last):
            return False
        self._declined_by = await self._station.fitness.decline(self._handover.declined_by)
        if self.is_declined and has_run:
            await self._drop(outcome, live, "rerun")
        return self.is_declined

    async def _may_move(self, attempt: Attempt) -> bool:
        if attempt.egress.had_effect or self.cancelled.done():
            return False
        return attempt.on_trial or not await self._station.presence.problem_now("heavy")

    async def _drop(self, outcome: Outcome, live: LiveOutput, verdict: str) -> None:
        await live.withdraw()
        self._discard_output()
        self._journey = self._journey.followed_by(self._lane.name, outcome, verdict)

    async def _settle(self, choice: Choice) -> bool:
        """True if the job is to run here. Otherwise it is ended or handed over."""
        self._journey = self._journey.because(choice.reason)
        if obstacle := await choice.obstacle(self._station):
            await self.end_without_running(*obstacle)
        elif choice.lane == self._lane.name:
            return True
        elif choice.lane == "heavy":
            await self._hand_over(self._handover)
        else:
            raise ServiceError("no_service", "An edge lane has come back, and will take this job.")
        return False

    async def _hand_over(self, handover: Handover) -> None:
        start_by_s = self.start_by_s if self.queue_s else None
        pointer = replace(handover, journey=self._journey, start_by_s=start_by_s)
        principal = self.accepted.principal
        place = f"{pointer.sequence}-{pointer.passes}" if pointer.passes else pointer.sequence
        with suppress(Taken):
            await principal.heavy.append(
                principal.private("heavy", place), msgspec.json.encode(pointer)
            )

    def _begin_output(self) -> LiveOutput:
        self._journey = self._journey.resumed((time.time() - self.accepted.time_s) * 1000)
        self.live = LiveOutput(
            self._storage.connection,
            self.accepted.principal.public(f"output.{self.accepted.id}"),
            attempt=len(self._journey.attempts) + 1,
            hold_s=_EDGE_OUTPUT_HOLD_S if self._lane.name == "edge" else 0,
        )
        return self.live

    def _discard_output(self) -> None:
        if self.live:
            self.live.stop()
            self.live.transcript.close()
            self.live = None
