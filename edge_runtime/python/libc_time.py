"""The C library's clocks, sleeps and randomness."""

import asyncio
import os
import struct
import time

from edge_runtime.endings import lacks
from edge_runtime.nodes import FileError
from edge_runtime.process import HostFunction, Process
from edge_runtime.python.errors import WASI_NUMBERS
from edge_runtime.waiting import on_loop

_TIME = struct.Struct("<qi")
_REAL, _MONOTONIC, _PROCESS, _THREAD = range(4)
_LINUX_CLOCKS = 16
_ABSOLUTE = 1
_MAX_ENTROPY_BYTES = 256


def _now_ns(process: Process, clock: int) -> int:
    """A program names a clock by Linux's number, and WASI's C code by a pointer to the same."""
    if clock >= _LINUX_CLOCKS:
        clock = int.from_bytes(process.instance.read(clock, 4), "little")
    if clock == _REAL:
        return time.time_ns()
    if clock == _MONOTONIC:
        return time.monotonic_ns()
    if clock in (_PROCESS, _THREAD):
        return int(process.cpu_s * 1e9)
    raise lacks("reads a clock that the edge lacks")


def _time_at(process: Process, address: int) -> int:
    seconds, nanoseconds = _TIME.unpack(process.instance.read(address, _TIME.size))
    return int(seconds * 10**9 + nanoseconds)


async def _sleep_until(process: Process, clock: int, deadline_ns: int) -> None:
    while (left_ns := deadline_ns - _now_ns(process, clock)) > 0:  # a loop's timer may be early
        await on_loop(asyncio.sleep, min(max(left_ns / 1e9, 0.001), 3600))


async def _clock_gettime(process: Process, clock: int, result: int) -> None:
    process.instance.write(result, _TIME.pack(*divmod(_now_ns(process, clock), 10**9)))


async def _clock_getres(process: Process, clock: int, result: int) -> None:
    _now_ns(process, clock)
    process.instance.write(result, _TIME.pack(0, 1))


async def _gettimeofday(process: Process, result: int, _: int) -> None:
    process.instance.write(result, struct.pack("<qq", *divmod(time.time_ns() // 1000, 10**6)))


async def _time(process: Process, result: int) -> int:
    now = int(time.time())
    if result:
        process.instance.write(result, struct.pack("<q", now))
    return now


async def _clock_nanosleep(process: Process, clock: int, flags: int, when: int, _: int) -> None:
    start_ns = 0 if flags & _ABSOLUTE else _now_ns(process, clock)
    await _sleep_until(process, clock, start_ns + _time_at(process, when))


async def _nanosleep(process: Process, length: int, _: int) -> None:
    await _clock_nanosleep(process, _MONOTONIC, 0, length, 0)


async def _cond_timedwait(process: Process, _: int, __: int, when: int) -> int:
    """With one thread, nothing can signal. Which clock was meant shows in the deadline's size."""
    deadline_ns = _time_at(process, when)
    is_real = abs(deadline_ns - time.time_ns()) < abs(deadline_ns - time.monotonic_ns())
    await _sleep_until(process, _REAL if is_real else _MONOTONIC, deadline_ns)
    return WASI_NUMBERS["ETIMEDOUT"]


async def _getentropy(process: Process, result: int, size: int) -> None:
    if size > _MAX_ENTROPY_BYTES:
        raise FileError("EIO")
    process.instance.write(result, os.urandom(size))


FUNCTIONS: dict[str, HostFunction] = {
    "clock_gettime": _clock_gettime,
    "clock_getres": _clock_getres,
    "gettimeofday": _gettimeofday,
    "time": _time,
    "clock_nanosleep": _clock_nanosleep,
    "nanosleep": _nanosleep,
    "pthread_cond_timedwait": _cond_timedwait,
    "getentropy": _getentropy,
}
