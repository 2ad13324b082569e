"""The proxy answers or hangs up, and passes one whole request to a host that is allowed.

The resolver and the far end are stand-ins in memory: no socket is opened.
"""

import re
from types import SimpleNamespace
from unittest.mock import patch

import anyio
import anyio.lowlevel
import h11
from anyio.abc import ByteStream

from heavy_runtime.proxy import serve_proxy
from router.egress import Egress
from router.hosts import HostRule
from tests.fuzz.target import Target, in_pieces

_ALLOWED = [HostRule.parse(each) for each in ("*.example.test", "api.test:8080", "[2001:db8::1]")]
_ALLOWED_PRIVATE = [HostRule.parse(each) for each in ("192.0.2.1", "192.0.2.1:8080")]
_LISTED = re.compile(r"[\w.-]+\.example\.test|api\.test|2001:db8::1")


class _Peer(ByteStream):
    def __init__(self, says, *, hangs_up):
        self.heard = bytearray()
        self._pieces = in_pieces(says)
        self._hung_up = anyio.Event()
        if hangs_up:
            self._hung_up.set()

    async def receive(self, max_bytes=65536):
        await anyio.lowlevel.checkpoint()
        if piece := next(self._pieces, None):
            return piece
        await self._hung_up.wait()
        raise anyio.EndOfStream

    async def send(self, item):
        self.heard += item

    async def send_eof(self):
        self._hung_up.set()

    aclose = send_eof


async def check(data):
    client, far_end, dialled = _Peer(data, hangs_up=True), _Peer(b"", hangs_up=False), []

    async def getaddrinfo(host, port, **_):
        assert _LISTED.fullmatch(host)
        if host.startswith("absent"):
            raise OSError(2, "No such name")
        return [(0, 0, 0, "", ("192.0.2.2" if host.startswith("inner") else "192.0.2.1", port))]

    async def connect_tcp(address, port):
        dialled.append((address, port))
        return far_end

    network = SimpleNamespace(
        getaddrinfo=getaddrinfo, connect_tcp=connect_tcp, fail_after=anyio.fail_after
    )
    with patch("router.egress.anyio", network):
        await serve_proxy(client, Egress(_ALLOWED, _ALLOWED_PRIVATE))

    assert dialled in ([], *([("192.0.2.1", port)] for port in (80, 443, 8080)))
    if not dialled:
        refusal = rb"(HTTP/1\.1 (400|403|502) [ -~]*\r\n([ -~]+\r\n)+\r\n[ -~]+\n)?"
        assert re.fullmatch(refusal, client.heard)
    elif client.heard:
        assert client.heard == b"HTTP/1.1 200 Connection established\r\n\r\n"
        assert data.endswith(far_end.heard)
    else:
        _check_one_request(bytes(far_end.heard))


def _check_one_request(sent):
    server = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
    server.receive_data(sent)
    while isinstance(event := server.next_event(), h11.Event):
        if isinstance(event, h11.Request):
            assert event.target.startswith(b"/")
            assert b"proxy-authorization" not in dict(event.headers)
        if isinstance(event, h11.EndOfMessage):
            assert not server.trailing_data[0]
            return


_REQUESTS = [
    "GET http://a.example.test/x?y#z HTTP/1.1|Host: b|Proxy-Authorization: c||",
    "GET http://u:p@api.test:8080 HTTP/1.0||GET http://b.test/ HTTP/1.0||",
    "PUT http://a.example.test/ HTTP/1.1|Host: a|Content-Length: 2|Expect: 100-continue||hi",
    "POST http://a.example.test/ HTTP/1.1|Host: a|Transfer-Encoding: chunked||2;a|hi|0|T: 1||",
    "GET http://[2001:db8::1]/ HTTP/1.1|Host: a|Upgrade: websocket|Connection: upgrade||more",
    "CONNECT a.example.test:443 HTTP/1.1|Host: a||bytes",
    "CONNECT inner.example.test:80 HTTP/1.1|Host: a||",
    "HEAD http://absent.example.test/ HTTP/1.1|Host: a||",
]
TARGET = Target(
    check,
    [each.replace("|", "\r\n").encode() for each in _REQUESTS],
    [
        *rb"// @ : [ ] % \ # ? . xn-- 0 99999 -1 a".split(),
        *(b"\r\n", b"\n", b" ", b"\t", b"\xff", b"\0"),
        *(b"\r\nContent-Length: 1", b"\r\nTransfer-Encoding: chunked", b"\r\nHost: c"),
    ],
)
