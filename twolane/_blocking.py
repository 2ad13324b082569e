"""The blocking client: the async one, on an event loop in a thread of its own."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from twolane._client import Client, connect
from twolane._secrets import Secrets
from twolane._workspace import Workspace

P = ParamSpec("P")
T = TypeVar("T")
Inner = TypeVar("Inner")


class _Blocking(Generic[Inner]):
    def __init__(self, portal: BlockingPortal, inner: Inner) -> None:
        self._portal = portal
        self._inner = inner


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[_Blocking[Any], P], T]:
    @wraps(method)
    def call(self: _Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        running = self._portal.start_task_soon(partial(method, self._inner, *args, **kwargs))
        try:
            return running.result()
        finally:
            running.cancel()  # after Ctrl-C

    return call


class SyncWorkspace(_Blocking[Workspace]):
    read = _blocking(Workspace.read)
    write = _blocking(Workspace.write)
    put = _blocking(Workspace.put)
    get = _blocking(Workspace.get)
    list = _blocking(Workspace.list)
    log = _blocking(Workspace.log)

    @property
    def name(self) -> str:
        return self._inner.name


class SyncSecrets(_Blocking[Secrets]):
    set = _blocking(Secrets.set)
    remove = _blocking(Secrets.remove)
    list = _blocking(Secrets.list)


class SyncClient(_Blocking[Client]):
    """Made by `twolane.connect_sync`. Any number of threads may share it."""

    run = _blocking(Client.run)
    submit = _blocking(Client.submit)
    explain = _blocking(Client.explain)
    result = _blocking(Client.result)
    status = _blocking(Client.status)
    cancel = _blocking(Client.cancel)
    logs = _blocking(Client.logs)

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
