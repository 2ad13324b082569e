"""From an attempt's outcome to the job's ending, unless its writes clash and it may run again."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from router import results
from router.accepted import Accepted
from router.budgets import excess, excess_error
from router.endings import Writes, end_job, log_of
from router.journey import Journey
from router.lane import Attempt, Outcome
from router.masking import Veil
from router.metrics import CONFLICTS
from router.profiles import FIGURES
from router.returns import NO_VALUE, artifact_fields, value_fields
from router.station import Station
from router.transcript import Transcript
from twolane import Error, RequestError, Status
from twolane._result import Uncommitted
from workspace.edits import clashing_paths
from workspace.entry import INLINE_BYTES
from workspace.merging import carried_over, with_befores
from workspace.paths import parent_of
from workspace.version import Version

_MAX_RERUN_WALL_MS = 10_000
_MAX_RERUNS = 20
_MAX_UNCOMMITTED = 50
_BY_ITSELF = (Status.SUCCEEDED, Status.FAILED)
_HAD_EFFECT = "it had already sent something that may not be repeated"


class Conclusion(Struct, kw_only=True):
    station: Station
    accepted: Accepted
    attempt: Attempt
    outcome: Outcome
    transcript: Transcript
    journey: Journey  # before this attempt
    reruns: int
    veil: Veil | None
    stays_because: str | None

    async def reach(self) -> list[str] | None:
        """End the job, or return the paths that it has to contend for before it runs again."""
        fields = await self._returned() | await self._output()
        why_final = self._why_no_rerun()
        writes, fields["uncommitted"] = await self._writes(can_wait=why_final is None)
        if denial := self._denial(writes):
            if not writes.set_aside:
                return await self._end(Status.DENIED, denial, fields, Writes())
            writes = Writes()
        try:
            clashing = await self._end(self.outcome.status, self._error(), fields, writes)
            while (
                clashing
                and not self._lost_its_workspace()
                and (merged := await self._merged(writes))
            ):
                clashing = await self._end(self.outcome.status, self._error(), fields, merged)
                CONFLICTS.labels("merged").inc(not clashing)
        except RequestError as refusal:
            error = Error(refusal.code, refusal.message)
            return await self._end(Status.DISK_EXCEEDED, error, fields, Writes())
        if clashing and self._lost_its_workspace():  # to run it again would undo the deletion
            error = results.workspace_deleted(self._workspace)
            return await self._end(Status.CONFLICT, error, fields, replace(writes, set_aside=True))
        if clashing and why_final:
            CONFLICTS.labels("set_aside").inc()
            if self.attempt.job.on_conflict == "merge":
                why_final += f", and {_why_no_merge(writes, clashing)}"
            known = list(
                filter(self.accepted.principal.key.scope_of(self._workspace).allows, clashing)
            )
            error = results.conflict(known or [writes.edits[0].path], why_final)
            return await self._end(Status.CONFLICT, error, fields, replace(writes, set_aside=True))
        if clashing:
            written = (edit.path for edit in writes.edits)
            return list(dict.fromkeys([*clashing, *written, *writes.reads.paths]))
        return None

    @property
    def _workspace(self) -> str:
        return self.attempt.job.workspace or ""

    def _lost_its_workspace(self) -> bool:
        workspace = self.station.storage.store.workspace(self._workspace)
        snapshot = self.attempt.snapshot
        return workspace.was_deleted_since(snapshot.version, snapshot.life)

    def _denial(self, writes: Writes) -> Error | None:
        if self.veil and (path := self.veil.contents.path_with_secret(writes.edits)):
            message = f"{path!r} holds one of the job's secrets, so nothing was committed."
            return Error("holds_secret", message)
        try:
            self.accepted.principal.key.check_writes(self._workspace, writes.edits)
        except RequestError as refusal:
            return Error(refusal.code, refusal.message)
        return None

    async def _merged(self, writes: Writes) -> Writes | None:
        """The writes on top of the newest version, if the job wants that and they fit."""
        if self.attempt.job.on_conflict != "merge":
            return None
        workspace, snapshot = (
            self.station.storage.store.workspace(self._workspace),
            self.attempt.snapshot,
        )
        newest = await workspace.version()
        since = newest.changes_since(snapshot.version)
        # A clash on what it only read cannot be merged away.
        later = await workspace.edits_for(since, self._base.whole())
        if not {edit.path for edit in writes.edits}.issuperset(
            clashing_paths(writes.edits, writes.reads, later)
        ):
            return None
        edits = with_befores(writes.edits, self._base.whole())
        changes, clashes = await carried_over(edits, newest, snapshot.contents)
        if clashes:
            return None
        merged = replace(
            writes, base_version=newest.number, edits=await workspace.edits_for(changes, newest)
        )
        return None if self._denial(merged) else merged

    @property
    def _base(self) -> Version:
        base = self.attempt.snapshot.base
        assert isinstance(base, Version), "only a job with a workspace has writes"
        return base

    async def _output(self) -> dict[str, Any]:
        attachments = self.station.storage.attachments
        return await results.output_fields(
            self.transcript, attachments, self.accepted.principal.name
        )

    async def _returned(self) -> dict[str, Any]:
        """The value and the artifacts. A handler that gave no value has failed."""
        job, outcome = self.attempt.job, self.outcome
        keeping = self.station.storage.attachments, self.accepted.principal.name
        fields: dict[str, Any] = {}
        if job.calls_handler and outcome.status in _BY_ITSELF:
            try:
                if outcome.value is not None:
                    fields = await value_fields(outcome.value, self.veil, *keeping)
                elif outcome.status is Status.SUCCEEDED:
                    outcome.status, outcome.error = Status.FAILED, NO_VALUE
            except RequestError as refusal:
                outcome.status, outcome.error = Status.FAILED, Error(refusal.code, refusal.message)
        if job.outputs:
            snapshot = self.attempt.snapshot
            changes, _ = self.attempt.persistence.sift(outcome.changes, snapshot.base)
            fields |= await artifact_fields(job.outputs, snapshot, changes, self.veil, *keeping)
        return fields

    async def _writes(self, *, can_wait: bool) -> tuple[Writes, list[Uncommitted]]:
        job, outcome, snapshot = self.attempt.job, self.outcome, self.attempt.snapshot
        workspace = log_of(job, self.station.storage)
        if workspace is None or (job.commit == "on_success" and outcome.status is Status.FAILED):
            return Writes(), []
        changes, left_out = self.attempt.persistence.sift(outcome.changes, snapshot.base)
        if job.image or job.packages:
            changes = {path: it for path, it in changes.items() if path.split("/")[0] != FIGURES}
        # Only a lane can cache, so what it handed over instead is lost.
        reasons: dict[str, str] = dict.fromkeys(left_out, "ignored") | outcome.uncommitted
        for path in job.files.keys() & changes.keys():
            reasons[path] = "files"
            del changes[path]
        for path, entry in changes.items():
            if entry and len(entry.content.inline) > INLINE_BYTES:  # one of `files`, renamed
                stored = await snapshot.contents.write(entry.content.inline)
                changes[path] = replace(entry, content=stored)
        if job.file:
            outcome.reads.paths.add(job.file)
        writes = Writes(
            base_version=snapshot.version,
            life=snapshot.life,
            edits=await workspace.edits_for(changes, self._base),
            reads=outcome.reads,
            set_aside=outcome.status not in _BY_ITSELF,
            cached=[path for path, reason in reasons.items() if reason == "cached"],
            can_wait=can_wait,
        )
        named = sorted(reasons)[:_MAX_UNCOMMITTED]
        return writes, [Uncommitted(path=path[:300], reason=reasons[path]) for path in named]

    async def _end(
        self, status: Status, error: Error | None, fields: dict[str, Any], writes: Writes
    ) -> list[str] | None:
        job, lane = self.attempt.job, self.station.lane.name
        if writes.set_aside:
            writes = replace(writes, edits=with_befores(writes.edits, self.attempt.snapshot.base))
        journey = self.journey.followed_by(lane, self.outcome, status.value)
        result = replace(
            results.bare_result(self.accepted.id, status, error, job, journey),
            exit_code=self.outcome.exit_code,
            lane=lane,
            base_version=self.attempt.snapshot.version if job.workspace else None,
            refused_hosts=self.attempt.egress.refused,
            **fields,
        )
        if self.veil:
            result = self.veil.over(result)
        clash = await end_job(self.station.storage, self.accepted, job, result, writes)
        return clash.paths if clash else None

    def _error(self) -> Error | None:
        outcome, budget = self.outcome, self.attempt.budget
        if outcome.error:
            return outcome.error
        if outcome.status is Status.CANCELLED:
            return results.CANCELLED
        if outcome.need:
            return Error("unsupported", f"The job {outcome.need}. {self._why_no_move()}")
        if excess(outcome.status, budget):
            return excess_error(outcome.status, budget, self.station.lane.name)
        return None

    def _why_no_move(self) -> str:
        if self.stays_because:
            return self.stays_because
        if self.attempt.egress.had_effect:
            return f"It did not move because {_HAD_EFFECT}. Set `lane` to `heavy`."
        problem = self.station.presence.problem("heavy")
        return problem.message if problem else "It was cancelled before it could move."

    def _why_no_rerun(self) -> str | None:
        if (on_conflict := self.attempt.job.on_conflict) != "rerun":
            return f"`on_conflict` is `{on_conflict}`"
        if self.attempt.egress.had_effect:
            return _HAD_EFFECT
        if self.outcome.wall_ms >= _MAX_RERUN_WALL_MS:
            return f"it ran for over {_MAX_RERUN_WALL_MS // 1000} s"
        if self.reruns >= _MAX_RERUNS:
            return f"it had already clashed {_MAX_RERUNS} times"
        return None


def _why_no_merge(writes: Writes, clashing: list[str]) -> str:
    unwritten, reads = set(clashing) - {edit.path for edit in writes.edits}, writes.reads
    if any(path in reads.paths or parent_of(path) in reads.listings for path in unwritten):
        return "a change to what the job only read cannot be merged"
    return "the changes overlap, or are not edits to text"
