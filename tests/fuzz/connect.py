"""A call of the Connect protocol gets a well-formed answer, which never blames the service.

An input's parts are a method, a header, and then messages. One after a zero is not framed.
"""

import json
import struct
from types import SimpleNamespace

import anyio

from tests.fuzz.target import SEPARATOR, Target, in_pieces
from twolane import RequestError
from twolane._channel import encoded
from twolane._sandbox import Sandbox
from twolane_app.e2b.filesystem import filesystem_routes
from twolane_app.e2b.processes import process_routes

_HEAD = struct.Struct(">BI")
_STREAMING = (b"Start", b"Connect", b"StreamInput")


class _EndedSandbox(Sandbox):
    def _calling(self, operation, data=b""):
        encoded(operation)
        raise RequestError("unknown_sandbox", "It has ended.")


_ACCESS = SimpleNamespace(sandbox=lambda *_: _EndedSandbox(None, "0" * 20))
_ROUTES = {
    route.path.rpartition("/")[2].encode(): route.app
    for route in (*process_routes(_ACCESS), *filesystem_routes(_ACCESS))
}


async def check(data):
    method, header, *messages = (data + SEPARATOR * (SEPARATOR not in data)).split(SEPARATOR)
    if method not in _ROUTES:
        return
    is_stream = method in _STREAMING
    body = b"".join(map(_framed, messages) if is_stream else messages)
    name, _, value = header.partition(b":")
    media_type = b"application/connect+json" if is_stream else b"application/json"
    pieces, sent = iter([*in_pieces(body), b""]), []

    async def receive():
        if (piece := next(pieces, None)) is None:
            await anyio.sleep_forever()
        return {"type": "http.request", "body": piece, "more_body": bool(piece)}

    async def send(message):
        sent.append(message)

    headers = [(name, value), (b"content-type", media_type)]
    await _ROUTES[method]({"type": "http", "headers": headers}, receive, send)

    answer = b"".join(each["body"] for each in sent[1:])
    if sent[0]["status"] == 200:
        assert _HEAD.unpack_from(answer) == (2, len(answer) - _HEAD.size)
        error = json.loads(answer[_HEAD.size :])["error"]
    else:
        error = json.loads(answer)
    assert error["code"] != "internal"
    assert 0 < len(error["message"]) < 4096


def _framed(message):
    return message[1:] if message.startswith(b"\0") else _HEAD.pack(0, len(message)) + message


_CALLS = [
    'Start|connect-timeout-ms:500|{"process": {"cmd": "a", "args": ["b"], "envs": {"C": ""}}}',
    'Start|keepalive-ping-interval:1|{"process": {"cmd": "a"}, "pty": {"size": {"cols": 1}}}',
    'Connect|authorization:Basic cm9vdDo=|{"process": {"pid": 1}}',
    "Connect|content-type:application/connect+json; a|\0\0\0\0\0\2{}",
    'StreamInput||{"start": {"process": {"tag": "t"}}}|{"data": {"input": {"stdin": "YQ=="}}}',
    'SendInput||{"process": {"pid": 1}, "input": {"pty": "YQ=="}}',
    'SendSignal||{"process": {"pid": 1}, "signal": "SIGNAL_SIGKILL"}',
    'ListDir||{"path": "~/a", "depth": 2}',
    'Move||{"source": "a", "destination": "/b"}',
]
TARGET = Target(
    check,
    [each.encode().replace(b"|", SEPARATOR) for each in _CALLS],
    [*rb'null -1 9 1e9 " [ { } , = \ud800 \u0000'.split(), b"\xff", b"\0", b"\2", SEPARATOR],
)
