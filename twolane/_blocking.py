"""The blocking client: the async one, on an event loop in a thread of its own."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from twolane._client import Client, connect
from twolane._keys import Keys
from twolane._remote import Remote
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


def _iterating(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[_Blocking[Any], P], Iterator[T]]:
    @wraps(method)
    def iterate(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._inner, *args, **kwargs)

        async def following() -> T | None:
            return await anext(items, None)

        while (item := self._wait(following)) is not None:
            yield item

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


class SyncKeys(_Blocking[Keys]):
    add = _blocking(Keys.add)
    grant = _blocking(Keys.grant)
    withdraw = _blocking(Keys.withdraw)
    rotate = _blocking(Keys.rotate)
    revoke = _blocking(Keys.revoke)
    show = _blocking(Keys.show)
    list = _blocking(Keys.list)


class SyncClient(_Blocking[Client]):
    """Made by `twolane.connect_sync`. Any number of threads may share it."""

    run = _blocking(Client.run)
    submit = _blocking(Client.submit)
    explain = _blocking(Client.explain)
    result = _blocking(Client.result)
    status = _blocking(Client.status)
    cancel = _blocking(Client.cancel)
    logs = _blocking(Client.logs)
    workspaces = _blocking(Client.workspaces)
    gc = _blocking(Client.gc)
    audit = _blocking(Client.audit)
    usage = _blocking(Client.usage)

    @property
    def keys(self) -> SyncKeys:
        return SyncKeys(self._portal, self._inner.keys)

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
