"""Runs many jobs at once, and prints their results in order."""

import asyncio
from collections import Counter
from typing import IO, Any

import twolane
from twolane import Client, Result, ServiceError, Status
from twolane_app.cli.job_file import job_lines
from twolane_app.cli.terminal import print_json, progress_bar

_HELD_PER_SLOT = 16  # how far results may get ahead of a slow job before them
_FULL_QUEUE_PAUSE_S = 0.2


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


async def _run_once_there_is_room(client: Client, line: bytes, overrides: dict[str, Any]) -> Result:
    while True:
        try:
            return await client.run(line, **overrides)
        except ServiceError as error:
            if error.code != "queue_full":
                raise
        await asyncio.sleep(_FULL_QUEUE_PAUSE_S)


async def run_batch(file: IO[bytes], overrides: dict[str, Any], concurrency: int) -> Tally:
    total = None
    if file.seekable():
        total = sum(1 for _ in job_lines(file))
        file.seek(0)
    tally, slots, lines = Tally(), asyncio.Semaphore(concurrency), job_lines(file)
    running: asyncio.Queue[asyncio.Task[Result] | None] = asyncio.Queue(
        concurrency * _HELD_PER_SLOT
    )
    progress = progress_bar()
    bar = progress.add_task("Jobs", total=total)

    async def run(line: bytes) -> Result:
        async with slots:
            result = await _run_once_there_is_room(client, line, overrides)
        progress.advance(bar)
        return result

    async def print_in_order() -> None:
        while oldest := await running.get():
            tally.add(result := await oldest)
            print_json(result)

    with progress:
        async with twolane.connect() as client, asyncio.TaskGroup() as tasks:
            tasks.create_task(print_in_order())
            # A pipe may keep us waiting, and results have to be printed meanwhile.
            while line := next(lines, b"") if total else await asyncio.to_thread(next, lines, b""):
                await running.put(tasks.create_task(run(line)))
            await running.put(None)
    return tally
