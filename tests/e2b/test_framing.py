import json

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twolane import RequestError
from twolane_app.e2b.framing import frame, messages_in


def unframed(data, piece_size=7):
    async def pieces():
        for start in range(0, len(data), piece_size):
            yield data[start : start + piece_size]

    async def gather():
        return [each async for each in messages_in(pieces())]

    return anyio.run(gather)


@given(st.lists(st.text()), st.integers(1, 40))
def test_messages_survive_any_cutting(messages, piece_size):
    assert list(map(json.loads, unframed(b"".join(map(frame, messages)), piece_size))) == messages


@given(st.lists(st.sampled_from([b"\0", b"\0\0\0\0", b"\1", b"\2", b"\xff"])).map(b"".join))
def test_any_bytes_are_read_whole_or_refused(data):
    try:
        messages = unframed(data)
    except RequestError:
        return
    assert sum(5 + len(each) for each in messages) == len(data)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"\0\xff\xff\xff\xff", "16 MiB"),
        (b"\1\0\0\0\0", "flags"),
        (b"\0\0\0\0\5{}", "middle of a frame"),
        (b"", "malformed"),
        (frame({"process": {"cmd": 1}}), "process.cmd"),
        (frame({"process": {"cmd": "true"}}) * 2, "one message"),
        (frame({"process": {"cmd": "true"}, "pty": {"size": {"cols": -1}}}), "columns"),
    ],
)
def test_a_bad_stream_is_refused(http, envd, body, why):
    headers = envd | {"Content-Type": "application/connect+json"}
    reply = http.post("/process.Process/Start", content=body, headers=headers).content
    error = json.loads(reply[5:])["error"]
    assert (reply[0], error["code"]) == (2, "invalid_argument")
    assert why in error["message"]


def test_a_quiet_stream_is_pinged(http, envd):
    headers = envd | {"Content-Type": "application/connect+json", "Keepalive-Ping-Interval": "1"}
    watch = frame({"path": "/usr"})
    path = "/filesystem.Filesystem/WatchDir"
    with http.stream("POST", path, content=watch, headers=headers) as reply:
        pieces = reply.iter_bytes()
        assert [next(pieces), next(pieces)] == [frame({"start": {}}), frame({"keepalive": {}})]
