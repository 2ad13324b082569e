"""Waiting for descriptors that do not block."""

import asyncio
import os
from collections.abc import Iterable
from typing import Any

_PIECE_BYTES = 64 * 1024


async def readable(descriptors: Iterable[int], *others: "asyncio.Future[Any]") -> None:
    """Until one of them is, or one of `others` is done."""
    loop, watched = asyncio.get_running_loop(), list(descriptors)
    ready: asyncio.Future[None] = asyncio.Future()
    for descriptor in watched:
        loop.add_reader(descriptor, ready.cancel)
    try:
        await asyncio.wait([ready, *others], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for descriptor in watched:
            loop.remove_reader(descriptor)


def read_now(descriptor: int) -> bytes | None:
    """None if there is nothing yet, and nothing at the end."""
    try:
        return os.read(descriptor, _PIECE_BYTES)
    except BlockingIOError:
        return None
    except OSError:  # how a terminal ends
        return b""


async def write_all(descriptor: int, data: bytes) -> None:
    loop, unsent = asyncio.get_running_loop(), memoryview(data)
    while unsent:
        try:
            unsent = unsent[os.write(descriptor, unsent) :]
        except BlockingIOError:
            ready = asyncio.Event()
            loop.add_writer(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_writer(descriptor)
