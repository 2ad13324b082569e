"""Lets asyncio's own event loop run where there are only timers to wait for."""

from time import sleep
from types import ModuleType

from .host import move

_A_DAY_S = 86400


class epoll:
    def __init__(self, sizehint: int = -1, flags: int = 0) -> None:
        self.closed = False

    def poll(self, timeout: float | None = None, maxevents: int = -1) -> list[tuple[int, int]]:
        if timeout is None or timeout < 0:
            sleep(_A_DAY_S)
        elif timeout:
            sleep(timeout)
        return []

    def close(self) -> None:
        self.closed = True

    def _watch(self, *_: object) -> None:
        move("waits on descriptors, which the edge cannot do")

    register = modify = unregister = fileno = fromfd = __enter__ = __exit__ = _watch


def add_epoll(select: ModuleType) -> None:
    vars(select)["epoll"] = epoll


def drop_self_pipe(selector_events: ModuleType) -> None:
    """Only other threads and signals need a socket to wake the loop."""
    loop = selector_events.BaseSelectorEventLoop
    loop._ssock = loop._csock = None
    loop._make_self_pipe = loop._close_self_pipe = lambda self: None
