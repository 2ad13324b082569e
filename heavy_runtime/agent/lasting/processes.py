"""The calls about processes."""

import asyncio
from collections import deque
from contextlib import suppress

from .call import Call, Handler, Refusal
from .journal import Journal
from .process import Process
from .spawning import Spawner

_MOST_ENDED = 16  # whose output can still be had


class Processes:
    def __init__(self, spawner: Spawner, journal: Journal) -> None:
        self._spawner = spawner
        self._journal = journal
        self._running: dict[Process, None] = {}
        self._ended: deque[Process] = deque(maxlen=_MOST_ENDED)
        self._tasks: set[asyncio.Task[None]] = set()
        self._unwatched_end = asyncio.Event()
        self.handlers: dict[str, Handler] = {
            "run": self._run,
            "start": self._start,
            "attach": self._attach,
            "feed": self._feed,
            "signal": self._signal,
            "resize": self._resize,
            "processes": self._list,
            "await_end": self._await_end,
        }

    async def _run(self, call: Call) -> None:
        process = self._launch(call)
        feeding = asyncio.create_task(self._feed_from_start(call, process))
        try:
            await _follow(call, process, replay=True)
        finally:
            feeding.cancel()

    async def _start(self, call: Call) -> None:
        process = self._launch(call)
        await self._feed_from_start(call, process)
        await call.give({"type": "started", "pid": process.pid})

    async def _attach(self, call: Call) -> None:
        replay = call.request["replay"]
        await _follow(call, self._find(call, ended_too=replay), replay=replay)

    async def _feed(self, call: Call) -> None:
        process = self._find(call)
        while data := await call.read():
            await process.feed(data)
        if call.request["close"]:
            await process.close_input()

    async def _signal(self, call: Call) -> None:
        self._find(call).signal(call.request["number"])

    async def _resize(self, call: Call) -> None:
        self._find(call).resize(call.request["terminal"])

    async def _list(self, call: Call) -> None:
        for process in list(self._running):
            shown = {name: process.request[name] for name in ("command", "env", "cwd", "tag")}
            await call.give({"pid": process.pid, **shown})

    async def _await_end(self, _: Call) -> None:
        """Of a process that no call follows, so that the host can commit what it wrote."""
        await self._unwatched_end.wait()
        self._unwatched_end.clear()

    def _launch(self, call: Call) -> Process:
        self._running[process := Process(self._spawner, call.request, self._journal)] = None
        self._tasks.add(task := asyncio.create_task(self._see_through(process)))
        task.add_done_callback(self._tasks.discard)
        return process

    async def _see_through(self, process: Process) -> None:
        await process.relay()
        del self._running[process]
        if not process.backlog.is_followed:
            self._unwatched_end.set()
        if process.request["op"] == "start" or not process.backlog.is_followed:
            self._ended.append(process)
        await process.let_go()

    async def _feed_from_start(self, call: Call, process: Process) -> None:
        try:
            while data := await call.read():
                with suppress(Refusal):  # it need not read all
                    await process.feed(data)
        finally:
            if not (call.request["keeps_stdin"] or call.request["terminal"]):
                await process.close_input()

    def _find(self, call: Call, *, ended_too: bool = False) -> Process:
        wanted = call.request["process"]
        for process in [*self._running, *(reversed(self._ended) if ended_too else ())]:
            if wanted in (process.pid, process.request["tag"]):
                return process
        raise Refusal("unknown_process", f"No process {wanted!r} is running in this sandbox.")


async def _follow(call: Call, process: Process, *, replay: bool) -> None:
    dropped_bytes = process.backlog.dropped_bytes if replay else 0
    facts = {"dropped_bytes": dropped_bytes, "has_terminal": bool(process.request["terminal"])}
    started = call.give({"type": "started", "pid": process.pid, **facts})
    await process.backlog.follow(started, call.send, replay=replay)
    await call.give(process.exit)
