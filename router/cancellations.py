"""What a worker knows of jobs that the gateway ended, so that most need no look-up to start."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from router.accepted import Accepted
from router.control import cancellations_subject
from router.principal import Principal
from router.run import Run


class Cancellations:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._runs: dict[tuple[str, int], Run] = {}
        # A job up to this sequence may have been cancelled in the queue. No later one was.
        self._doubtful_through: dict[str, int] = {}

    async def follow(self, principal: Principal) -> None:
        on_cancellation = partial(self._note, principal)
        await self._connection.subscribe(cancellations_subject(principal), cb=on_cancellation)
        await self.doubt_queued_jobs(principal)

    async def doubt_queued_jobs(self, principal: Principal) -> None:
        self._doubt_through(principal, (await principal.jobs.state()).last_seq)

    def may_concern(self, accepted: Accepted) -> bool:
        return accepted.sequence <= self._doubtful_through[accepted.principal.name]

    @contextmanager
    def reaching(self, run: Run) -> Iterator[None]:
        place = run.accepted.principal.name, run.accepted.sequence
        self._runs[place] = run
        try:
            yield
        finally:
            if self._runs.get(place) is run:
                del self._runs[place]

    async def _note(self, principal: Principal, message: Msg) -> None:
        sequence = int(message.data)
        self._doubt_through(principal, sequence)
        if run := self._runs.get((principal.name, sequence)):
            run.cancel()

    def _doubt_through(self, principal: Principal, sequence: int) -> None:
        known = self._doubtful_through.get(principal.name, 0)
        self._doubtful_through[principal.name] = max(sequence, known)
