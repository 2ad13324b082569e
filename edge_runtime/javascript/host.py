"""The functions that the linked engine imports."""

import struct
import time

from edge_runtime.endings import Trap, lacks
from edge_runtime.javascript.quickjs import OUTPUT, OUTPUT_ROOM, OUTPUT_STATE, REPLY, REPLY_ROOM
from edge_runtime.process import HostFunction, Process, grown

_MAX_REQUEST_BYTES = 64 << 10
_OUTPUT_PIECE_BYTES = 1 << 20
_REALTIME = 0


def supply(_module: str, name: str) -> HostFunction:
    return _IMPORTS.get(name, _crash)


def drain_output(process: Process) -> None:
    """Take what the guest holds back to save host calls, however it ended."""
    length, fd = struct.unpack("<II", process.instance.read(OUTPUT_STATE, 8))
    if length:
        _pass_on(process, fd, OUTPUT, min(length, OUTPUT_ROOM))
        process.instance.write(OUTPUT_STATE, bytes(4))


def _pass_on(process: Process, fd: int, address: int, length: int) -> None:
    for start in range(0, length, _OUTPUT_PIECE_BYTES):
        piece = process.instance.read(address + start, min(length - start, _OUTPUT_PIECE_BYTES))
        process.attempt.output.write("stdout" if fd == 1 else "stderr", piece)


async def _write(process: Process, fd: int, address: int, length: int) -> None:
    _pass_on(process, fd, address, length)


async def _operate(
    process: Process, request: int, request_length: int, content: int, content_length: int
) -> int:
    drain_output(process)
    if request_length > _MAX_REQUEST_BYTES:
        raise lacks("passes a longer argument than the edge takes")
    read = process.instance.read
    channel = process.state
    reply, is_bytes = await channel.perform(
        read(request, request_length), read(content, content_length) if content_length else b""
    )
    if len(reply) <= REPLY_ROOM:
        process.instance.write(REPLY, reply)
    else:
        channel.long_reply = reply
    return len(reply) << 1 | int(is_bytes)


async def _take_reply(process: Process, address: int) -> None:
    process.instance.write(address, process.state.long_reply)
    process.state.long_reply = b""


async def _clock_time_get(process: Process, clock: int, _precision: int, address: int) -> None:
    now = time.time_ns() if clock == _REALTIME else (time.monotonic() - process.started_at) * 1e9
    process.instance.write(address, int(now).to_bytes(8, "little"))


async def _crash(_process: Process, *_arguments: int) -> None:
    """The engine uses the rest of WASI only to report its own failure."""
    raise Trap("QuickJS aborted")


_IMPORTS: dict[str, HostFunction] = {
    "grown": grown,
    "write": _write,
    "operate": _operate,
    "take_reply": _take_reply,
    "clock_time_get": _clock_time_get,
}
