"""The ignored and cached paths that a job left, as far as its agent's word for them holds up."""

from contextlib import suppress

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLost
from heavy_runtime.checkout import Checkout
from router.lane import Attempt, Outcome
from router.persistence import Fate
from twolane import RequestError, Status
from workspace.paths import clean_path


class Leftovers:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._room = dict(frames.MOST_UNCOMMITTED)
        self._fates: dict[str, Fate] = {}

    def take(self, kind: int, raw_path: bytes) -> None:
        self._room[kind] -= 1
        if self._room[kind] < 0:
            raise AgentLost("its agent named too many paths")
        path, attempt = raw_path.decode(errors="surrogateescape"), self._attempt
        with suppress(RequestError):  # a path that no workspace could hold
            fate = attempt.persistence.fate_of(clean_path(path), attempt.snapshot.base)
            if fate and clean_path(path) == path:
                self._fates[path] = fate

    def settle(self, outcome: Outcome, checkout: Checkout, *, changed_cache: bool) -> None:
        cached = [path for path, fate in self._fates.items() if fate == "cached"]
        outcome.uncommitted = self._fates
        if self._may_cache(outcome.status, cached):
            checkout.leave_cache(cached, changed=changed_cache)
        else:  # what it made is lost, like any ignored path
            made = set(cached) - set(checkout.cache.paths)
            outcome.uncommitted |= dict.fromkeys(made, "ignored")

    def _may_cache(self, status: Status, cached: list[str]) -> bool:
        attempt = self._attempt
        commits = status is Status.SUCCEEDED or (
            status is Status.FAILED and attempt.job.commit != "on_success"
        )
        # The job's own files are for no other job to see.
        holds_own_files = not attempt.snapshot.laid.keys().isdisjoint(cached)
        return attempt.updates_cache and commits and not holds_own_files
