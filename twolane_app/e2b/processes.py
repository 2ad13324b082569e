"""The service `process.Process`: commands and terminals."""

import signal
from collections.abc import AsyncIterator
from typing import Literal

from msgspec import field
from starlette.routing import Route

from twolane import RequestError
from twolane import _operations as operations
from twolane._call import Call, value_of
from twolane._sandbox_messages import Piece
from twolane_app.e2b.access import Access
from twolane_app.e2b.home import absolute
from twolane_app.e2b.rpc import Emit, Message, Methods, Rpc, out_of_time

_PING: object = {"event": {"keepalive": {}}}


class _Config(Message, frozen=True):
    cmd: str
    args: list[str] = field(default_factory=list)
    envs: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None


class _Size(Message, frozen=True):
    cols: int = 80
    rows: int = 24


class _Pty(Message, frozen=True):
    size: _Size = field(default_factory=_Size)

    @property
    def terminal(self) -> operations.Terminal:
        return operations.Terminal(self.size.cols, self.size.rows)


class _Start(Message, frozen=True):
    process: _Config
    pty: _Pty | None = None
    tag: str | None = None
    stdin: bool = True  # clients from before this field expect it open


class _Selector(Message, frozen=True):
    pid: int = 0
    tag: str | None = None


class _Selection(Message, frozen=True):
    process: _Selector

    @property
    def chosen(self) -> int | str:
        return self.process.pid if self.process.tag is None else self.process.tag


class _Input(Message, frozen=True):
    stdin: bytes = b""
    pty: bytes = b""


class _SendInput(_Selection, frozen=True):
    input: _Input


class _Data(Message, frozen=True):
    input: _Input


class _InputEvent(Message, frozen=True):
    start: _Selection | None = None
    data: _Data | None = None


class _SendSignal(_Selection, frozen=True):
    signal: Literal["SIGNAL_SIGKILL", "SIGNAL_SIGTERM"]


class _Update(_Selection, frozen=True):
    pty: _Pty | None = None


def process_routes(access: Access) -> list[Route]:
    methods = Methods(access, "process.Process")
    return [
        methods.streaming_out("Start", _Start, _start, _PING),
        methods.streaming_out("Connect", _Selection, _connect, _PING),
        methods.unary("List", Message, _list),
        methods.unary("SendInput", _SendInput, _send_input),
        methods.streaming_in("StreamInput", _InputEvent, _stream_input),
        methods.unary("CloseStdin", _Selection, _close_stdin),
        methods.unary("SendSignal", _SendSignal, _send_signal),
        methods.unary("Update", _Update, _update),
    ]


async def _start(rpc: Rpc, start: _Start, emit: Emit) -> None:
    run = operations.Run(
        command=[start.process.cmd, *start.process.args],
        env=start.process.envs,
        cwd=absolute(start.process.cwd),
        user=rpc.user,
        terminal=start.pty.terminal if start.pty else None,
        keeps_stdin=start.stdin,
        timeout_s=rpc.timeout_s,
        tag=start.tag,
    )
    async with rpc.sandbox._calling(run) as call:
        exited = await _relay(call, emit)
    if exited.timed_out:
        raise out_of_time(rpc.timeout_s)
    await emit(_ending(exited))


async def _connect(rpc: Rpc, selection: _Selection, emit: Emit) -> None:
    async with rpc.sandbox._calling(operations.Attach(process=selection.chosen)) as call:
        await emit(_ending(await _relay(call, emit)))


async def _relay(call: Call, emit: Emit) -> operations.Exited:
    """Returns once the step is committed, so that whoever hears of the end finds its files."""
    started: operations.Started = await call.value(operations.Started)
    await emit({"event": {"start": {"pid": started.pid}}})
    last = Piece("json", b"")
    async for piece in call:
        if piece.stream == "json":
            last = piece
        else:
            stream = "pty" if started.has_terminal else piece.stream
            await emit({"event": {"data": {stream: piece.data}}})
    exited: operations.Exited = value_of(last, operations.Exited)
    return exited


def _ending(exited: operations.Exited) -> object:
    if exited.signal is None:
        code, status = exited.exit_code, f"exit status {exited.exit_code}"
    else:
        known = exited.signal in signal.valid_signals()
        code, status = -1, f"signal: {signal.strsignal(exited.signal) if known else '?'}".lower()
    end = {"exitCode": code, "exited": exited.signal is None, "status": status}
    return {"event": {"end": end | ({"error": status} if code else {})}}


async def _list(rpc: Rpc, _: Message) -> object:
    processes = [
        {
            "pid": each.pid,
            "tag": each.tag,
            "config": _Config(
                cmd="".join(each.command[:1]), args=each.command[1:], envs=each.env, cwd=each.cwd
            ),
        }
        for each in await rpc.sandbox.processes()
    ]
    return {"processes": processes}


async def _send_input(rpc: Rpc, sent: _SendInput) -> None:
    feed = operations.Feed(process=sent.chosen)
    async with rpc.sandbox._calling(feed, sent.input.stdin + sent.input.pty) as call:
        await call.values()


async def _stream_input(rpc: Rpc, events: AsyncIterator[_InputEvent]) -> None:
    if not (first := await anext(events, None)) or not first.start:
        raise RequestError("invalid_request", "The first message must be `start`.")
    await _send_input(rpc, _SendInput(process=first.start.process, input=_Input()))
    async for event in events:
        if event.data:
            await _send_input(rpc, _SendInput(process=first.start.process, input=event.data.input))


async def _close_stdin(rpc: Rpc, selection: _Selection) -> None:
    await rpc.sandbox._values(operations.Feed(process=selection.chosen, close=True), object)


async def _send_signal(rpc: Rpc, sent: _SendSignal) -> None:
    number = signal.Signals[sent.signal.removeprefix("SIGNAL_")].value
    await rpc.sandbox._values(operations.Signal(process=sent.chosen, number=number), object)


async def _update(rpc: Rpc, update: _Update) -> None:
    if update.pty:
        resize = operations.Resize(process=update.chosen, terminal=update.pty.terminal)
        await rpc.sandbox._values(resize, object)
