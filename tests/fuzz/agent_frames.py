"""Whatever an agent says, the host ends with an outcome. Whatever a call says, the agent answers.

Each part of an input is a frame's kind and its payload, or after a zero, bare bytes.
"""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import anyio.lowlevel

from heavy_runtime.agent import frames, host
from heavy_runtime.agent.lasting.call import serve_call
from heavy_runtime.agent.lasting.link import Tunnel
from heavy_runtime.agent_link import AgentLink, AgentLost
from heavy_runtime.checkout import Checkout
from heavy_runtime.container import Model
from heavy_runtime.execution import Execution
from heavy_runtime.sandboxes.exchange import Exchange
from router.egress import Egress
from router.lane import Attempt, Program
from router.persistence import Persistence
from tests.fuzz.target import SEPARATOR, InlineContents, Target, in_pieces
from tests.support.attempts import BUDGET, Captured
from twolane import Job, RequestError
from workspace.paths import clean_path
from workspace.snapshot import EmptyTree, Snapshot


class Container:
    """Its agent says what it is given to say, and then ends."""

    last_errors, version, doubtful = "", None, ()
    model = Model(image="scripted", image_id="scripted")

    def __init__(self, said):
        self._pieces = in_pieces(said)
        self.checkout = Checkout(Path("/nonexistent"), {})
        self.link = AgentLink(self)

    async def send(self, data):
        return len(data)

    async def receive(self):
        await anyio.lowlevel.checkpoint()
        return next(self._pieces, b"")

    async def written_bytes(self):
        return 0

    async def ran_out_of_memory(self):
        return False


async def outcome_of(container):
    attempt = Attempt(
        job=Job(language="shell", code=""),
        program=Program(path="main.sh", source=b"", inline=True),
        env={},
        snapshot=Snapshot(None, 0, EmptyTree(), InlineContents()),
        keeps_changes=True,
        budget=BUDGET,
        egress=Egress(),  # allows no host, so nothing is looked up
        output=Captured(),
        cancelled=asyncio.Future(),
        persistence=Persistence(["**/__pycache__"], ["**/.venv"]),
    )
    return await Execution(container, attempt).run()


def framed(data):
    parts = filter(None, data.split(SEPARATOR))
    return b"".join(frames.frame(it[0], it[1:]) if it[0] else it[1:] for it in parts)


async def _pieces_of(data):
    for piece in in_pieces(data):
        yield piece


async def check_host(data):
    outcome = await outcome_of(Container(said := framed(data)))
    for path in (*outcome.changes, *outcome.uncommitted):
        assert clean_path(path) == path != ""
    if outcome.error:
        assert len(outcome.error.message.encode()) < 20_000
    with suppress(AgentLost, RequestError):  # the same bytes, as a sandbox's answer to a call
        await Exchange(_pieces_of(said)).value(dict[str, int] | None)


async def check_agent(data):
    said = framed(data)
    whole = b"".join(frames.frame(*each) for each in _received(said))
    assert said.startswith(whole)
    rest = said[len(whole) :]
    assert len(rest) < 5 or frames.HEADER.unpack_from(rest)[1] > len(rest) - 5

    async def echo(call):
        await call.give(call.request)
        while (frame := await call.receive())[0] != frames.SEAL:
            await call.send(frames.STDOUT, frame[1])

    tunnel, answer = Tunnel(frames.FIRST_CALL), bytearray()
    tunnel.tell = lambda kind, amount=0, data=b"": answer.extend(data)
    tunnel.take(frames.FINISHED, 1 << 62, said)
    await serve_call({"echo": echo}, tunnel)
    with suppress(RequestError):  # but never `AgentLost`
        async for _ in Exchange(_pieces_of(bytes(answer))):
            pass


def _received(said):
    unread, received = bytearray(said), []

    def read(_, most):
        piece = bytes(unread[: min(most, 1000)])
        del unread[: len(piece)]
        return piece

    with patch.object(host, "os", SimpleNamespace(read=read)), suppress(SystemExit):
        while True:
            received.append(host.receive())
    return received


def script(*parts):
    return SEPARATOR.join(bytes([kind]) + payload for kind, payload in parts)


def entry(path, size=0, kind=frames.FILE):
    return frames.ENTRY, frames.ENTRY_HEADER.pack(kind, False, size, 0) + path


def in_tunnel(kind, number=1, amount=0, data=b""):
    return kind, frames.TUNNEL.pack(number, amount) + data


_NUMBERS = ("exit_code", "wall_ms", "cpu_ms", "peak_memory_bytes", "grown_bytes", "total_bytes")
_FLAGS = ("killed_for_memory", "lacked_processes", "changed_cache")
_REPORT = dict.fromkeys(_NUMBERS, 0) | dict.fromkeys(_FLAGS, False)
STARTED, COLLECTED = (frames.STARTED, b""), (frames.COLLECTED, b"")
ENDED = frames.ENDED, json.dumps(_REPORT).encode()
_WORDS = [
    *(SEPARATOR + bytes([kind]) for kind in range(33)),
    *(b"\xff", b"\0", b"a/", b"..", b"[", b"-", b"9", b"e99", b"null", rb"\ud800"),
]
_CHANGES = [
    *(entry(b"d", kind=frames.DIRECTORY), entry(b"d/f", 2), (frames.DATA, b"hi")),
    *(entry(b"l", 1, frames.SYMLINK), (frames.DATA, b"d"), (frames.REMOVED, b"x/y")),
    *((frames.DOUBTFUL, b"l"), (frames.IGNORED, b"z")),
]
_WHILE_RUNNING = [
    *((frames.STDOUT, b"a"), (frames.STDERR, b"b"), (frames.VALUE, b"1")),
    *((frames.CACHED, b"a/.venv"), (frames.IGNORED, b"__pycache__")),
    (frames.MEASURED, frames.MEASUREMENT.pack(1, 2, True)),
]
_CONNECTION = [
    in_tunnel(frames.OPENED),
    in_tunnel(frames.BYTES, data=b"CONNECT a.test:443 HTTP/1.1\r\nHost: a\r\n\r\n"),
    *(in_tunnel(kind, amount=9) for kind in (frames.CREDIT, frames.FINISHED, frames.CLOSED)),
]
TO_HOST = Target(
    check_host,
    [
        script(STARTED, ENDED, *_CHANGES, COLLECTED),
        script(STARTED, *_WHILE_RUNNING, ENDED, COLLECTED),
        script(*_CONNECTION, STARTED, *_CONNECTION, ENDED, COLLECTED),
        script((frames.START_FAILED, b"1\nno")),
        script((frames.REFUSED, b"unknown_path There is none.")),
        script((frames.VALUE, b'{"a": 1}'), (frames.DONE, b"")),
    ],
    _WORDS,
)
TO_AGENT = Target(
    check_agent,
    [script((frames.RUN, b'{"op": "echo", "a": [1]}'), (frames.DATA, b"x"), (frames.SEAL, b""))],
    _WORDS,
)
