"""One job's stay with one worker: classify, attempt, then end it or hand it to the heavy lane."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress

import msgspec

from router import results
from router.accepted import Accepted
from router.budgets import excess
from router.classification import declared_need, imported_need
from router.conclusion import Conclusion
from router.endings import end_job, log_of
from router.journey import Handover, Journey
from router.lane import OUTGROWN, Attempt, Outcome, Program
from router.live_output import LiveOutput
from router.programs import program_for, snapshot_for
from router.station import Station
from router.terms import Terms, attempt_under, terms_for
from twolane import Error, Job, RequestError, Status
from workspace.snapshot import Snapshot
from workspace.stream import Taken

_EDGE_OUTPUT_HOLD_S = 0.25


class Run:
    def __init__(self, station: Station, accepted: Accepted, job: Job, journey: Journey | None):
        """A job has a `journey` once it has been through the front door."""
        self.accepted = accepted
        self.job = job
        self.cancelled: asyncio.Future[None] = asyncio.Future()
        self.live: LiveOutput | None = None
        self._station = station
        self._storage = station.storage
        self._lane = station.lane
        self._classified = journey is not None
        self._journey = journey or Journey()
        self._workspace = log_of(job, station.storage)
        self._edge_only = job.lane == "edge" or job.language == "wasm"
        self._free_to_move = self._lane.name == "edge" and not self._edge_only
        self._terms: Terms | None = None
        self._reruns = 0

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

    async def _try_once(self) -> list[str] | None:
        """Returns the paths to contend for if the job has to run again."""
        try:
            self._terms = terms = self._terms or await terms_for(
                self.job, self.accepted, self._station
            )
            snapshot = await snapshot_for(self.job, self._storage.store)
            program = await program_for(self.job, snapshot)
        except RequestError as error:
            await self.end_without_running(Status.REJECTED, Error(error.code, error.message))
            return None
        if not self._classified and not await self._belongs_here(terms, program, snapshot):
            return None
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
            on_trial=self._free_to_move and self._heavy_is_ready(),
        )
        outcome = await self._lane.run(attempt)
        if veil:
            veil.output.flush()
            outcome.need = veil.mask.json(outcome.need)
        if outcome.status in OUTGROWN and await self._may_move(attempt):
            await self._drop(outcome, live, "moved")
            await self._hand_over(
                outcome.need or f"{excess(outcome.status, attempt.budget)} at the edge"
            )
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
        ).reach()
        if contested:
            await self._drop(outcome, live, "rerun")
        return contested

    async def _may_move(self, attempt: Attempt) -> bool:
        if not self._free_to_move or attempt.egress.had_effect or self.cancelled.done():
            return False
        return attempt.on_trial or not await self._station.presence.problem_now("heavy")

    async def _drop(self, outcome: Outcome, live: LiveOutput, verdict: str) -> None:
        await live.withdraw()
        self._discard_output()
        self._journey = self._journey.followed_by(self._lane.name, outcome, verdict)

    async def _belongs_here(self, terms: Terms, program: Program, snapshot: Snapshot) -> bool:
        """Classify the job. If this is not its lane, it is ended or handed over."""
        self._classified = True
        job = terms.job
        need = declared_need(job, terms.profile)
        if self._edge_only:
            reason = "is a WASI command" if job.language == "wasm" else "asks for the edge lane"
            self._journey = self._journey.because(reason)
            if need:
                await self.end_without_running(
                    Status.UNSUPPORTED, results.unsupported(need, results.NAMED_THE_EDGE)
                )
            elif problem := self._lane.name != "edge" and self._station.presence.problem("edge"):
                await self.end_without_running(Status.SETUP_FAILED, problem)
            return not need and self._lane.name == "edge"
        if job.lane == "heavy":
            need = "asks for the heavy lane"
        elif self._lane.name == "heavy":
            need = need or "found no edge lane running"
        elif not need and self._heavy_is_ready():
            need = imported_need(job, program, snapshot, self._lane)
        if need:
            await self._hand_over(need)
        else:
            self._journey = self._journey.because("needs nothing that the edge lacks")
        return not need

    def _heavy_is_ready(self) -> bool:
        return self._station.presence.problem("heavy") is None

    async def _hand_over(self, reason: str) -> None:
        self._journey = self._journey.because(reason)
        if not self._heavy_is_ready() and (
            problem := await self._station.presence.problem_now("heavy")
        ):
            error = Error(problem.code, f"The job {reason}. {problem.message}")
            await self.end_without_running(Status.SETUP_FAILED, error)
            return
        principal, sequence = self.accepted.principal, self.accepted.sequence
        pointer = msgspec.json.encode(Handover(sequence, self._journey))
        with suppress(Taken):
            await principal.heavy.append(principal.private("heavy", sequence), pointer)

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
