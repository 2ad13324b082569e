"""The jobs: each appends a value of its own to a file that it shares with others."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import anyio

from twolane import Result, Status, TwolaneError

_WORKSPACES, _FILES = 8, 4
_MOST_IN_FLIGHT = 300
BALLAST = "ballast"
_PYTHON = "import sys, time\nwith open({file!r}, 'a') as f: f.write({value!r} + '\\n')\n"
_JAVASCRIPT = "require('fs').appendFileSync({file!r}, {value!r} + '\\n')"
_SHELL = "echo {value} >> {file}; "
_MOVE = "import subprocess; subprocess.run(['true'])"
_SOON = {"limits": {"timeout_s": 0.5}}


@dataclass(frozen=True)
class Sort:
    weight: float
    language: str
    code: str
    ends: Status = Status.SUCCEEDED  # unless a fault gets in its way
    appends: bool = True
    heavy: bool = False
    fields: dict = field(default_factory=dict)


SORTS = {
    "python": Sort(35, "python", _PYTHON),
    "javascript": Sort(25, "javascript", _JAVASCRIPT),
    "slow": Sort(4, "python", _PYTHON + "time.sleep(0.2)"),
    "at most once": Sort(3, "python", _PYTHON, fields={"at_most_once": True}),
    "exit 3": Sort(8, "python", _PYTHON + "sys.exit(3)", Status.FAILED),
    "timeout": Sort(3, "python", _PYTHON + "time.sleep(60)", Status.TIMED_OUT, fields=_SOON),
    "cancelled": Sort(4, "python", _PYTHON + "time.sleep(1)", Status.CANCELLED),
    "no change": Sort(8, "python", "import os; os.path.exists({file!r})", appends=False),
    "no workspace": Sort(5, "javascript", _JAVASCRIPT, appends=False, fields={"workspace": None}),
    "moving": Sort(1.5, "python", _PYTHON + _MOVE, heavy=True),
    "shell": Sort(1.5, "shell", _SHELL + "sleep 0.3", heavy=True),
    "shell exit 3": Sort(0.8, "shell", _SHELL + "exit 3", Status.FAILED, heavy=True),
    "shell timeout": Sort(
        0.6, "shell", _SHELL + "sleep 60", Status.TIMED_OUT, heavy=True, fields=_SOON
    ),
    "shell cancelled": Sort(0.6, "shell", _SHELL + "sleep 1", Status.CANCELLED, heavy=True),
}


@dataclass
class Errand:
    """One job, and all that its sender has heard of it."""

    id: str
    sort: Sort
    workspace: str
    file: str
    value: str
    sent_twice: bool
    cancel_after_s: float
    sent: bool = False
    accepted: bool = False
    results: list[Result] = field(default_factory=list)

    @property
    def job(self):
        code = self.sort.code.format(file=self.file, value=self.value)
        job = {"id": self.id, "language": self.sort.language, "code": code}
        return job | {"workspace": self.workspace} | self.sort.fields


def plan(count, random, *, edge_only):
    sorts = [sort for sort in SORTS.values() if not (sort.heavy and edge_only)]
    return [
        Errand(
            id=f"job{number}",
            sort=sort,
            workspace=f"space{random.randrange(_WORKSPACES)}",
            file=f"file{random.randrange(_FILES)}",
            value=f"job{number}-{random.randbytes(12).hex()}",
            sent_twice=random.random() < 0.1,
            cancel_after_s=random.uniform(0, 1.5),  # so that some race with the commit
        )
        for number, sort in enumerate(random.choices(sorts, [s.weight for s in sorts], k=count))
    ]


class Load:
    def __init__(self, client):
        self.client_errors = Counter()
        self.in_flight = set()
        self._client = client
        self._places = asyncio.Semaphore(_MOST_IN_FLIGHT)

    async def add_ballast(self):
        """A heavy worker keeps its copy of a workspace between jobs only if it is this large."""
        for number in range(0, _WORKSPACES, 2):
            await self._client.workspace(f"space{number}").write(BALLAST, bytes(2 << 20))

    async def send(self, errands, every_s=0):
        """If it is cancelled, an iterator of `errands` has just the unsent ones left."""
        errands = iter(errands)
        while await self._places.acquire():
            if (errand := next(errands, None)) is None:
                self._places.release()
                return
            errand.sent = True
            self.in_flight.add(task := asyncio.create_task(self._see_through(errand)))
            task.add_done_callback(self.in_flight.discard)
            await anyio.sleep(every_s)

    async def finish(self, within_s):
        if self.in_flight:
            await asyncio.wait(self.in_flight, timeout=within_s)
        for task in self.in_flight:
            task.cancel()

    async def _see_through(self, errand):
        try:
            await self._insist(self._client.submit, errand.job)
            errand.accepted = True
            if errand.sort.ends is Status.CANCELLED:
                await anyio.sleep(errand.cancel_after_s)
                errand.results.append(await self._insist(self._client.cancel, errand.id))
            if errand.sent_twice:
                errand.results.append(await self._insist(self._client.run, errand.job))
            errand.results.append(await self._insist(self._client.result, errand.id))
        finally:
            self._places.release()

    async def _insist(self, call, argument):
        while True:
            try:
                return await call(argument)
            except TwolaneError as error:
                self.client_errors[f"{call.__name__}: {error.code}"] += 1
                await anyio.sleep(1)
