"""Watching a directory: as a stream, or through a watcher that is polled."""

import secrets

import anyio
from anyio.abc import TaskGroup
from starlette.routing import Route

from twolane import RequestError, TwolaneError
from twolane import _operations as operations
from twolane._call import value_of
from twolane._sandbox_types import PathEvent
from twolane_app.e2b.access import Access
from twolane_app.e2b.filesystem import entry
from twolane_app.e2b.home import HOME, absolute
from twolane_app.e2b.rpc import Emit, Message, Methods, Rpc

_LAPSES_S = 15 * 60  # if nobody polls, for a watcher keeps its sandbox from being idle
_MOST_WATCHERS = 64  # of one sandbox
_MOST_UNREAD_BYTES = 4 << 20
_KINDS = ("create", "write", "remove", "rename", "chmod")


class _Watch(Message, frozen=True):
    path: str = ""
    recursive: bool = False
    include_entry: bool = False

    def operation(self, rpc: Rpc) -> operations.Watch:
        return operations.Watch(path=absolute(self.path), recursive=self.recursive, user=rpc.user)

    def described(self, event: PathEvent) -> object:
        kind = event.kind.upper() if event.kind in _KINDS else "UNSPECIFIED"
        details = {"entry": entry(event.info)} if self.include_entry and event.info else {}
        return {"name": event.path, "type": f"EVENT_TYPE_{kind}", **details}


class _WatcherId(Message, frozen=True):
    watcher_id: str


def watching_routes(access: Access, tasks: TaskGroup) -> list[Route]:
    methods, watchers = Methods(access, "filesystem.Filesystem"), _Watchers(tasks)
    return [
        methods.streaming_out("WatchDir", _Watch, _stream, {"keepalive": {}}),
        methods.unary("CreateWatcher", _Watch, watchers.create),
        methods.unary("GetWatcherEvents", _WatcherId, watchers.poll),
        methods.unary("RemoveWatcher", _WatcherId, watchers.remove),
    ]


async def _stream(rpc: Rpc, watch: _Watch, emit: Emit) -> None:
    async with rpc.sandbox._calling(watch.operation(rpc)) as call:
        await call.value(None)
        await emit({"start": {}})
        async for piece in call:
            await emit({"filesystem": watch.described(value_of(piece, PathEvent))})


class _Watcher:
    def __init__(self, rpc: Rpc, watch: _Watch) -> None:
        self.life = anyio.CancelScope(deadline=anyio.current_time() + _LAPSES_S)
        self.failure: TwolaneError | None = None
        self._rpc, self._watch = rpc, watch
        self._unread: list[object] = []
        self._unread_bytes = 0

    async def gather(self, is_settled: anyio.Event) -> None:
        """Until its life ends. `is_settled` says that it is watching, or has failed."""
        with self.life:
            try:
                await self._follow(is_settled)
            except TwolaneError as error:
                self.failure = error
            is_settled.set()
            await anyio.sleep_forever()  # for the next poll to learn of the failure

    def take(self) -> list[object]:
        if self.failure and not self._unread:
            raise self.failure
        self.life.deadline = anyio.current_time() + _LAPSES_S
        events, self._unread, self._unread_bytes = self._unread, [], 0
        return events

    async def _follow(self, is_settled: anyio.Event) -> None:
        async with self._rpc.sandbox._calling(self._watch.operation(self._rpc)) as call:
            await call.value(None)
            is_settled.set()
            async for piece in call:
                self._unread.append(self._watch.described(value_of(piece, PathEvent)))
                self._unread_bytes += len(piece.data)
                if self._unread_bytes > _MOST_UNREAD_BYTES:
                    raise RequestError(
                        "too_large", "The watcher stopped, with 4 MiB of events unread."
                    )


class _Watchers:
    """They live in this process, so they end when the service restarts."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._by_sandbox: dict[str, dict[str, _Watcher]] = {}

    async def create(self, rpc: Rpc, watch: _Watch) -> object:
        siblings = self._by_sandbox.setdefault(rpc.sandbox.id, {})
        if len(siblings) >= _MOST_WATCHERS:
            raise RequestError("no_room", f"A sandbox may have {_MOST_WATCHERS} watchers")
        watcher_id, is_settled = secrets.token_hex(16), anyio.Event()
        watcher = siblings[watcher_id] = _Watcher(rpc, watch)

        async def keep() -> None:
            await watcher.gather(is_settled)
            is_settled.set()
            del siblings[watcher_id]
            if not siblings:
                del self._by_sandbox[rpc.sandbox.id]

        self._tasks.start_soon(keep)
        await is_settled.wait()
        if watcher.failure:
            watcher.life.cancel()
            raise watcher.failure
        return {"watcherId": watcher_id}

    async def poll(self, rpc: Rpc, asked: _WatcherId) -> object:
        await rpc.sandbox.files.stat(HOME)  # a round trip, behind the events already on their way
        return {"events": self._find(rpc, asked).take()}

    async def remove(self, rpc: Rpc, asked: _WatcherId) -> None:
        self._find(rpc, asked).life.cancel()

    def _find(self, rpc: Rpc, asked: _WatcherId) -> _Watcher:
        watcher = self._by_sandbox.get(rpc.sandbox.id, {}).get(asked.watcher_id)
        if watcher and not watcher.life.cancel_called:
            return watcher
        raise RequestError(
            "unknown_watcher",
            "There is no such watcher. One ends if it is not polled for "
            f"{_LAPSES_S // 60} minutes, or if the service restarts.",
        )
