"""One job's stay with one worker: classify, attempt, then end it or hand it to the heavy lane."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from router import results
from router.accepted import Accepted
from router.budgets import budget_for, excess
from router.classification import declared_need, imported_need
from router.endings import Writes, end_job, log_of
from router.environment import BASE_ENVIRONMENT
from router.lane import Attempt, Lane, Outcome, Program
from router.live_output import LiveOutput
from router.presence import Presence
from router.programs import program_for, snapshot_for
from router.results import Journey
from router.storage import Storage
from twolane import Error, Job, RequestError, Status
from workspace.snapshot import Snapshot
from workspace.stream import Taken

_EDGE_OUTPUT_HOLD_S = 0.25
_MAX_RERUN_WALL_MS = 10_000
_MAX_RERUNS = 20
_OUTGROWN = (Status.UNSUPPORTED, Status.CPU_EXCEEDED, Status.OUT_OF_MEMORY, Status.DISK_EXCEEDED)
_NAMED_THE_EDGE = "It asked for the edge lane; set `lane` to `auto` to let it move to a container."


class Handover(Struct, frozen=True):
    """The heavy queue's pointer to a job."""

    sequence: int
    journey: Journey


class Station(Struct, frozen=True, kw_only=True):
    """What a worker's jobs share."""

    storage: Storage
    presence: Presence
    lane: Lane
    move_after_cpu_ms: float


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
                    await turn.enter_async_context(
                        self._workspace.turns.take(self.accepted.key, contested)
                    )
                self._reruns += 1

    async def end_without_running(self, status: Status, error: Error) -> None:
        result = results.bare_result(self.accepted.id, status, error, self.job, self._journey)
        await end_job(self._storage, self.accepted, self.job, result)

    async def _try_once(self) -> list[str] | None:
        """Returns the paths to contend for if the job has to run again."""
        try:
            snapshot = await snapshot_for(self.job, self._storage.store)
            program = await program_for(self.job, snapshot)
        except RequestError as error:
            await self.end_without_running(Status.REJECTED, Error(error.code, error.message))
            return None
        if not self._classified and not await self._belongs_here(program, snapshot):
            return None
        if self.cancelled.done():
            await self.end_without_running(Status.CANCELLED, results.CANCELLED)
            return None

        may_move = self._lane.name == "edge" and self.job.lane == "auto" and self._heavy_is_ready()
        attempt, live = self._begin_attempt(program, snapshot, on_trial=may_move)
        outcome = await self._lane.run(attempt)
        if may_move and outcome.status in _OUTGROWN and not self.cancelled.done():
            await live.withdraw()
            self._journey.add(self._lane.name, outcome, "moved")
            await self._hand_over(
                outcome.need or f"{excess(outcome.status, attempt.budget)} at the edge"
            )
            return None
        await live.finish()
        return await self._conclude(attempt, outcome, live)

    async def _belongs_here(self, program: Program, snapshot: Snapshot) -> bool:
        """Classify the job. If this is not its lane, it is ended or handed over."""
        self._classified = True
        job = self.job
        need = declared_need(job)
        if job.lane == "edge":
            self._journey.reason = "asks for the edge lane"
            if need:
                await self.end_without_running(
                    Status.UNSUPPORTED, results.unsupported(need, _NAMED_THE_EDGE)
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
            self._journey.reason = "needs nothing that the edge lacks"
        return not need

    def _heavy_is_ready(self) -> bool:
        return self._station.presence.problem("heavy") is None

    async def _hand_over(self, reason: str) -> None:
        self._journey.reason = reason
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

    def _begin_attempt(
        self, program: Program, snapshot: Snapshot, *, on_trial: bool
    ) -> tuple[Attempt, LiveOutput]:
        journey = self._journey
        waited_ms = (time.time() - self.accepted.time_s) * 1000 - journey.usage.wall_ms
        journey.usage = replace(journey.usage, queue_ms=round(max(waited_ms, 0), 3))
        budget = budget_for(self.job, self._lane.name)
        if on_trial and budget.cpu_ms:
            budget = replace(budget, cpu_ms=min(budget.cpu_ms, self._station.move_after_cpu_ms))
        self._discard_output()
        self.live = LiveOutput(
            self._storage.connection,
            self.accepted.principal.public(f"output.{self.accepted.id}"),
            attempt=len(journey.attempts) + 1,
            hold_s=_EDGE_OUTPUT_HOLD_S if self._lane.name == "edge" else 0,
        )
        attempt = Attempt(
            job=self.job,
            program=program,
            env=BASE_ENVIRONMENT | self.job.env | {"TWOLANE_JOB_ID": self.accepted.id},
            snapshot=snapshot,
            keeps_changes=self._workspace is not None,
            budget=budget,
            output=self.live.transcript,
            cancelled=self.cancelled,
        )
        return attempt, self.live

    def _discard_output(self) -> None:
        if self.live:
            self.live.stop()
            self.live.transcript.close()
            self.live = None

    async def _conclude(
        self, attempt: Attempt, outcome: Outcome, live: LiveOutput
    ) -> list[str] | None:
        lane, principal = self._lane.name, self.accepted.principal.name
        output = await results.output_fields(live.transcript, self._storage.attachments, principal)

        async def end(status: Status, error: Error | None, writes: Writes) -> list[str] | None:
            journey = self._journey.followed_by(lane, outcome, status.value)
            result = replace(
                results.bare_result(self.accepted.id, status, error, self.job, journey),
                exit_code=outcome.exit_code,
                lane=lane,
                base_version=attempt.snapshot.version if self.job.workspace else None,
                **output,
            )
            clash = await end_job(self._storage, self.accepted, self.job, result, writes)
            return clash.paths if clash else None

        error = results.error_of(outcome, attempt, lane, self._why_it_stayed())
        why_final = self._why_no_rerun(outcome)
        writes = await self._writes(attempt, outcome, can_wait=why_final is None)
        try:
            clashing = await end(outcome.status, error, writes)
        except RequestError as refusal:
            return await end(Status.DISK_EXCEEDED, Error(refusal.code, refusal.message), Writes())
        if clashing is None:
            return None
        if why_final:
            error = results.conflict(clashing, why_final)
            return await end(Status.CONFLICT, error, replace(writes, set_aside=True))
        await live.withdraw()
        self._journey.add(lane, outcome, "rerun")
        return sorted({*clashing, *(edit.path for edit in writes.edits), *outcome.reads.paths})

    async def _writes(self, attempt: Attempt, outcome: Outcome, *, can_wait: bool) -> Writes:
        unwanted = self.job.commit == "on_success" and outcome.status is Status.FAILED
        if self._workspace is None or unwanted:
            return Writes()
        snapshot = attempt.snapshot
        changes = {
            path: entry for path, entry in outcome.changes.items() if path not in self.job.files
        }
        if self.job.file:
            outcome.reads.paths.add(self.job.file)
        return Writes(
            base_version=snapshot.version,
            edits=await self._workspace.edits_for(changes, snapshot),
            reads=outcome.reads,
            set_aside=outcome.status not in (Status.SUCCEEDED, Status.FAILED),
            can_wait=can_wait,
        )

    def _why_it_stayed(self) -> str:
        problem = self._station.presence.problem("heavy")
        return problem.message if problem and self.job.lane == "auto" else _NAMED_THE_EDGE

    def _why_no_rerun(self, outcome: Outcome) -> str | None:
        if self.job.on_conflict != "rerun":
            return f"`on_conflict` is `{self.job.on_conflict}`"
        if outcome.wall_ms >= _MAX_RERUN_WALL_MS:
            return f"it ran for over {_MAX_RERUN_WALL_MS // 1000} s"
        if self._reruns >= _MAX_RERUNS:
            return f"it had already clashed {_MAX_RERUNS} times"
        return None
