"""The blocking client: the async one, on an event loop in a thread of its own."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from twolane._client import Client, connect
from twolane._groups import Groups
from twolane._keys import Keys
from twolane._remote import Remote
from twolane._sandbox import Connection, Sandbox, Sandboxes
from twolane._sandbox_files import SandboxFiles
from twolane._sandbox_process import Process
from twolane._secrets import Secrets
from twolane._workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")
Inner = TypeVar("Inner")


class _Blocking(Generic[Inner]):
    def __init__(self, portal: BlockingPortal, inner: Inner) -> None:
        self._portal = portal
        self._inner = inner

    def _wait(self, work: Callable[[], Awaitable[T]]) -> T:
        running = self._portal.start_task_soon(work)
        try:
            return running.result()
        finally:
            running.cancel()  # after Ctrl-C


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[_Blocking[Any], P], T]:
    @wraps(method)
    def call(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._wait(partial(method, self._inner, *args, **kwargs))

    return call


def _blocking_as(
    wrapper: Callable[[BlockingPortal, Inner], T],
    method: Callable[Concatenate[Any, P], Awaitable[Inner]],
) -> Callable[Concatenate[_Blocking[Any], P], T]:
    @wraps(method)
    def call(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wrapper(self._portal, self._wait(partial(method, self._inner, *args, **kwargs)))

    return call


def _iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[_Blocking[Any], P], Iterator[T]]:
    @wraps(method)
    def iterate(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._inner, *args, **kwargs)

        async def following() -> T | None:
            return await anext(items, None)

        try:
            while (item := self._wait(following)) is not None:
                yield item
        except GeneratorExit:
            with suppress(RuntimeError):  # the client has been closed already
                self._wait(items.aclose)
            raise

    return iterate


class SyncWorkspace(_Blocking[Workspace]):
    read = _blocking(Workspace.read)
    list = _blocking(Workspace.list)
    write = _blocking(Workspace.write)
    remove = _blocking(Workspace.remove)
    put = _blocking(Workspace.put)
    get = _blocking(Workspace.get)
    log = _blocking(Workspace.log)
    diff = _blocking(Workspace.diff)
    blame = _blocking(Workspace.blame)
    revert = _blocking(Workspace.revert)
    apply = _blocking(Workspace.apply)
    fork = _blocking(Workspace.fork)
    export_git = _blocking(Workspace.export_git)
    delete = _blocking(Workspace.delete)
    stream = _iterating(Workspace.stream)
    watch = _iterating(Workspace.watch)

    def _with_remote(
        self,
        function: Callable[Concatenate[Remote, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return self._wait(partial(function, self._inner._remote, *args, **kwargs))

    @property
    def name(self) -> str:
        return self._inner.name


class SyncSecrets(_Blocking[Secrets]):
    set = _blocking(Secrets.set)
    remove = _blocking(Secrets.remove)
    list = _blocking(Secrets.list)


class SyncGroups(_Blocking[Groups]):
    create = _blocking(Groups.create)
    delete = _blocking(Groups.delete)
    list = _blocking(Groups.list)


class SyncKeys(_Blocking[Keys]):
    add = _blocking(Keys.add)
    grant = _blocking(Keys.grant)
    withdraw = _blocking(Keys.withdraw)
    limit = _blocking(Keys.limit)
    rotate = _blocking(Keys.rotate)
    revoke = _blocking(Keys.revoke)
    show = _blocking(Keys.show)
    list = _blocking(Keys.list)


class SyncSandboxFiles(_Blocking[SandboxFiles]):
    read = _blocking(SandboxFiles.read)
    write = _blocking(SandboxFiles.write)
    stat = _blocking(SandboxFiles.stat)
    list = _blocking(SandboxFiles.list)
    make_directory = _blocking(SandboxFiles.make_directory)
    move = _blocking(SandboxFiles.move)
    remove = _blocking(SandboxFiles.remove)
    stream = _iterating(SandboxFiles.stream)
    watch = _iterating(SandboxFiles.watch)


class SyncProcess(_Blocking[Process]):
    wait = _blocking(Process.wait)
    send = _blocking(Process.send)
    resize = _blocking(Process.resize)
    kill = _blocking(Process.kill)

    @property
    def pid(self) -> int:
        return self._inner.pid


class SyncConnection(_Blocking[Connection]):
    send = _blocking(Connection.send)
    send_eof = _blocking(Connection.send_eof)

    def receive(self, max_bytes: int = 65536) -> bytes:
        """Nothing at the end, as from a socket."""
        with suppress(anyio.EndOfStream):
            return self._wait(partial(self._inner.receive, max_bytes))
        return b""


class SyncSandbox(_Blocking[Sandbox]):
    run = _blocking(Sandbox.run)
    start = _blocking_as(SyncProcess, Sandbox.start)
    processes = _blocking(Sandbox.processes)
    logs = _blocking(Sandbox.logs)
    run_code = _blocking(Sandbox.run_code)
    create_context = _blocking(Sandbox.create_context)
    contexts = _blocking(Sandbox.contexts)
    restart_context = _blocking(Sandbox.restart_context)
    remove_context = _blocking(Sandbox.remove_context)
    commit = _blocking(Sandbox.commit)
    info = _blocking(Sandbox.info)
    metrics = _blocking(Sandbox.metrics)
    update = _blocking(Sandbox.update)
    pause = _blocking(Sandbox.pause)
    resume = _blocking(Sandbox.resume)
    snapshot = _blocking(Sandbox.snapshot)
    kill = _blocking(Sandbox.kill)

    def __enter__(self) -> "SyncSandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self._wait(self._inner.__aexit__)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def files(self) -> SyncSandboxFiles:
        return SyncSandboxFiles(self._portal, self._inner.files)

    def process(self, pid: int) -> SyncProcess:
        return SyncProcess(self._portal, self._inner.process(pid))

    @contextmanager
    def connect(self, port: int) -> Iterator[SyncConnection]:
        with self._portal.wrap_async_context_manager(self._inner.connect(port)) as connection:
            yield SyncConnection(self._portal, connection)


class SyncSandboxes(_Blocking[Sandboxes]):
    create = _blocking_as(SyncSandbox, Sandboxes.create)
    list = _blocking(Sandboxes.list)
    snapshots = _blocking(Sandboxes.snapshots)
    delete_snapshot = _blocking(Sandboxes.delete_snapshot)

    def get(self, sandbox_id: str) -> SyncSandbox:
        return SyncSandbox(self._portal, self._inner.get(sandbox_id))


class SyncClient(_Blocking[Client]):
    """Made by `twolane.connect_sync`. Any number of threads may share it."""

    run = _blocking(Client.run)
    submit = _blocking(Client.submit)
    explain = _blocking(Client.explain)
    result = _blocking(Client.result)
    results = _iterating(Client.results)
    status = _blocking(Client.status)
    cancel = _blocking(Client.cancel)
    jobs = _blocking(Client.jobs)
    cancel_all = _blocking(Client.cancel_all)
    logs = _blocking(Client.logs)
    workspaces = _blocking(Client.workspaces)
    gc = _blocking(Client.gc)
    audit = _blocking(Client.audit)
    usage = _blocking(Client.usage)

    @property
    def groups(self) -> SyncGroups:
        return SyncGroups(self._portal, self._inner.groups)

    @property
    def keys(self) -> SyncKeys:
        return SyncKeys(self._portal, self._inner.keys)

    @property
    def sandboxes(self) -> SyncSandboxes:
        return SyncSandboxes(self._portal, self._inner.sandboxes)

    @property
    def secrets(self) -> SyncSecrets:
        return SyncSecrets(self._portal, self._inner.secrets)

    def workspace(self, name: str) -> SyncWorkspace:
        return SyncWorkspace(self._portal, self._inner.workspace(name))


@contextmanager
def connect_sync(url: str | None = None) -> Iterator[SyncClient]:
    """As `connect`, for code that is not async."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(connect(url)) as client,
    ):
        yield SyncClient(portal, client)
