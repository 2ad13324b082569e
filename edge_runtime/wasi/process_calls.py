"""WASI's calls about the process: arguments, clocks, waiting and exit."""

import asyncio
import os
import struct
import time

from edge_runtime.endings import exits
from edge_runtime.nodes import FileError
from edge_runtime.process import Process
from edge_runtime.waiting import on_loop
from edge_runtime.wasi.abi import MAX_TRANSFER_BYTES, provides, put, require_fits

_REALTIME, _MONOTONIC, _PROCESS_TIME, _THREAD_TIME = range(4)
_CLOCK_EVENT = 0
_ABSOLUTE = 1
_SUBSCRIPTION = struct.Struct("<QB7xI4xQ8xH6x")
_MAX_SUBSCRIPTIONS = 4096


def _arguments(process: Process) -> list[str]:
    return [process.attempt.program.path, *process.attempt.job.args]


def _environment(process: Process) -> list[str]:
    return [f"{name}={value}" for name, value in process.attempt.env.items()]


def _put_sizes(process: Process, strings: list[str], count_at: int, size_at: int) -> None:
    put(process, count_at, "I", len(strings))
    put(process, size_at, "I", sum(len(each.encode()) + 1 for each in strings))


def _put_strings(process: Process, strings: list[str], pointers_at: int, text_at: int) -> None:
    for number, each in enumerate(strings):
        process.instance.write(text_at, encoded := each.encode() + b"\0")
        put(process, pointers_at + 4 * number, "I", text_at)
        text_at += len(encoded)


@provides("ii:i")
async def args_sizes_get(process: Process, count_at: int, size_at: int) -> None:
    _put_sizes(process, _arguments(process), count_at, size_at)


@provides("ii:i")
async def args_get(process: Process, pointers_at: int, text_at: int) -> None:
    _put_strings(process, _arguments(process), pointers_at, text_at)


@provides("ii:i")
async def environ_sizes_get(process: Process, count_at: int, size_at: int) -> None:
    _put_sizes(process, _environment(process), count_at, size_at)


@provides("ii:i")
async def environ_get(process: Process, pointers_at: int, text_at: int) -> None:
    _put_strings(process, _environment(process), pointers_at, text_at)


def _now_ns(process: Process, clock: int) -> int:
    if clock == _REALTIME:
        return time.time_ns()
    if clock == _MONOTONIC:
        return time.monotonic_ns()
    if clock in (_PROCESS_TIME, _THREAD_TIME):
        return int(process.cpu_s * 1e9)
    raise FileError("EINVAL")


@provides("iIi:i")
async def clock_time_get(process: Process, clock: int, _precision: int, result_at: int) -> None:
    put(process, result_at, "Q", _now_ns(process, clock))


@provides("ii:i")
async def clock_res_get(process: Process, clock: int, result_at: int) -> None:
    _now_ns(process, clock)
    put(process, result_at, "Q", 1000)


@provides("iiii:i")
async def poll_oneoff(
    process: Process, given_at: int, events_at: int, count: int, count_at: int
) -> None:
    """A descriptor is always ready, since stdin is there in full and output never blocks."""
    if not 0 < count <= _MAX_SUBSCRIPTIONS:
        raise FileError("EINVAL")
    waits = []
    given = process.instance.read(given_at, count * _SUBSCRIPTION.size)
    for token, kind, clock, time_ns, flags in _SUBSCRIPTION.iter_unpack(given):
        if kind != _CLOCK_EVENT:
            time_ns = 0
        elif flags & _ABSOLUTE:
            time_ns -= _now_ns(process, clock)
        waits.append((max(time_ns, 0), token, kind))
    shortest_ns = min(waits)[0]
    deadline = time.monotonic() + shortest_ns / 1e9
    while (left_s := deadline - time.monotonic()) > 0:  # the loop's timers may fire early
        await on_loop(asyncio.sleep, max(left_s, 0.001))
    due = [(token, kind) for wait_ns, token, kind in waits if wait_ns == shortest_ns]
    for number, (token, kind) in enumerate(due):
        put(process, events_at + 32 * number, "QHB5xQH6x", token, 0, kind, kind != _CLOCK_EVENT, 0)
    put(process, count_at, "I", len(due))


@provides("ii:i")
async def random_get(process: Process, address: int, length: int) -> None:
    require_fits(process, address, length)
    for start in range(0, length, MAX_TRANSFER_BYTES):
        if start:
            await on_loop(asyncio.sleep, 0)  # where the meter can stop the job
        process.instance.write(address + start, os.urandom(min(length - start, MAX_TRANSFER_BYTES)))


@provides(":i")
async def sched_yield(process: Process) -> None:
    """There is no other thread to yield to."""


@provides("i:")
async def proc_exit(process: Process, code: int) -> None:
    raise exits(code)


async def _unavailable(process: Process, *_: int) -> None:
    raise FileError("ENOTSUP")


provides("i:i", "proc_raise")(_unavailable)
provides("iii:i", "sock_accept")(_unavailable)
provides("iiiiii:i", "sock_recv")(_unavailable)
provides("iiiii:i", "sock_send")(_unavailable)
provides("ii:i", "sock_shutdown")(_unavailable)
provides("iiiiiii:i", "path_link")(_unavailable)
