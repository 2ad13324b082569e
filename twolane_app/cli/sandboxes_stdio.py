"""Our own streams and terminal, used without ever blocking the event loop."""

import asyncio
import os
import select
import shutil
import termios
import threading
import tty
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from twolane._operations import Terminal
from twolane._sandbox_messages import PIECE_BYTES

T = TypeVar("T")

STDIN = 0
_DESCRIPTORS = {"stdout": 1, "stderr": 2}


async def pieces_of(descriptor: int) -> AsyncIterator[bytes]:
    def read() -> bytes:
        select.select([descriptor], [], [])  # our parent may have left it non-blocking
        return os.read(descriptor, PIECE_BYTES)

    while data := await _in_daemon_thread(read):
        yield data


async def show(stream: str, data: bytes) -> None:
    def write() -> None:
        descriptor, rest = _DESCRIPTORS[stream], memoryview(data)
        while rest:
            select.select([], [descriptor], [])
            rest = rest[os.write(descriptor, rest) :]

    await _in_daemon_thread(write)


async def _in_daemon_thread(work: Callable[[], T]) -> T:
    """A pool's thread that waits for a silent stdin would keep us from exiting."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except OSError as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def terminal_size() -> Terminal:
    return Terminal(*shutil.get_terminal_size())


@contextmanager
def raw_terminal() -> Iterator[None]:
    """Every key, Ctrl-C too, is then the sandbox's."""
    before = termios.tcgetattr(STDIN)
    tty.setraw(STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(STDIN, termios.TCSADRAIN, before)
