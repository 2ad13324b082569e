"""Runs many jobs at once, and prints their results in order."""

import asyncio
import codecs
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import IO, Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import twolane
from twolane import RequestError, Result, Status
from twolane_app.cli.terminal import print_json

_HELD_PER_SLOT = 16  # how far results may get ahead of a slow job before them


class Tally:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._lanes: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        self._statuses[result.status] += 1
        self._lanes.update([result.lane] if result.lane else [])

    @property
    def all_succeeded(self) -> bool:
        return set(self._statuses) <= {Status.SUCCEEDED}

    def summary(self) -> str:
        statuses = ", ".join(f"{count} {status}" for status, count in self._statuses.most_common())
        lanes = ", ".join(f"{count} {lane}" for lane, count in sorted(self._lanes.items()))
        return f"{statuses or 'No jobs'}{f' ({lanes})' if lanes else ''}."


def job_lines(file: Iterable[bytes]) -> Iterator[bytes]:
    for number, line in enumerate(file):
        if number == 0 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise RequestError("invalid_text", "The file is UTF-16. Save it as UTF-8.")
        if job := line.removeprefix(codecs.BOM_UTF8).strip():
            yield job


async def run_batch(file: IO[bytes], overrides: dict[str, Any], concurrency: int) -> Tally:
    total = None
    if file.seekable():
        total = sum(1 for _ in job_lines(file))
        file.seek(0)
    tally, slots, lines = Tally(), asyncio.Semaphore(concurrency), job_lines(file)
    running: deque[asyncio.Task[Result]] = deque()
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    bar = progress.add_task("Jobs", total=total)

    async def run(line: bytes) -> Result:
        async with slots:
            result = await client.run(line, **overrides)
        progress.advance(bar)
        return result

    async def print_oldest() -> None:
        result = await running.popleft()
        tally.add(result)
        print_json(result)

    async with twolane.connect() as client, asyncio.TaskGroup() as tasks:
        with progress:
            # A pipe may keep us waiting, and the connection has to be served meanwhile.
            while line := next(lines, b"") if total else await asyncio.to_thread(next, lines, b""):
                running.append(tasks.create_task(run(line)))
                while running and (
                    running[0].done() or len(running) > concurrency * _HELD_PER_SLOT
                ):
                    await print_oldest()
            while running:
                await print_oldest()
    return tally
