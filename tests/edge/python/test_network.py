"""`urllib.request` and `http.client`, which reach the network through the host."""

import asyncio
import socket
import ssl
import subprocess
import sys

import pytest

from edge_runtime import http
from tests.support.mock_api import mock_api
from twolane import Status

pytestmark = pytest.mark.anyio

START = """
import gzip, http.client, io, json, socket, sys
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen, urlretrieve
url, host = sys.argv[1:]
def echoed(response):
    seen = json.load(response)
    seen["headers"].pop("user-agent", None)
    print(json.dumps(seen, sort_keys=True))
"""
AS_NATIVE = {
    "get": """
with urlopen(url + "/echo?a=1") as r:
    print(type(r), r.status, r.reason, r.version, r.url, r.headers["content-type"])
    echoed(r)
""",
    "post": "echoed(urlopen(Request(url, b'\\xff\\0', {'X-Name': 'caf\\xe9'}, method='PUT')))",
    "head": "r = urlopen(Request(url + '/bytes?n=9', method='HEAD')); print(r.length, r.read())",
    "redirect": "r = urlopen(url + '/redirect?to=/echo', b'a'); print(r.url); echoed(r)",
    "not_found": """
try: urlopen(url + "/status?code=404")
except HTTPError as e: print(e, e.code); echoed(e)
""",
    "pieces": """
r = urlopen(url + "/bytes?n=3000000")
print(r.read(3), r.readline(4), r.readinto(bytearray(99999)), len(r.read()), r.read())
""",
    "large_body": "print(len(json.load(urlopen(url, b'x' * 3_000_000))['body']))",
    "file_body": "echoed(urlopen(Request(url, io.BytesIO(b'a' * 9000), {'Content-Length': 9000})))",
    "gzip": "print(gzip.decompress(urlopen(url + '/bytes?n=9&gzip=1').read()))",
    "streamed": """
r = urlopen(url + "/drip")
print(r.chunked, r.read(5))
urlopen(url + "/release")
print(r.read())
""",
    "slow_head": """
try: urlopen(url + "/wait?s=5", timeout=0.2)
except OSError as e: print(repr(e))
""",
    "slow_body": """
socket.setdefaulttimeout(1)
r = urlopen(url + "/drip")
print(r.read(5))
for _ in "12":
    try: r.read()
    except OSError as e: print(repr(e))
""",
    "one_connection": """
c = http.client.HTTPConnection(host)
for method in "GET", "POST", "DELETE":
    c.request(method, "/", "text")
    echoed(c.getresponse())
""",
    "unread_responses": "print({urlopen(url + '/bytes?n=9').status for _ in range(40)})",
    "retrieve": "print(open(urlretrieve(url + '/bytes?n=9', 'saved')[0]).read())",
}
REPORT = """
try: urlopen(url, timeout=1)
except URLError as e: print(type(e).__name__, repr(e.reason))
"""


@pytest.fixture
def api():
    with mock_api() as server:
        yield server


@pytest.fixture
def fetch(run):
    async def fetch(code, url, *, allowed=True):
        host = url.split("/")[2]
        return await run(START + code, args=[url, host], allow_hosts=[host] * allowed)

    return fetch


@pytest.fixture
def listener():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def secure_api(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with mock_api(context) as server:
        server.certificate = certificate
        yield server


@pytest.mark.parametrize("name", AS_NATIVE)
async def test_a_program_sees_what_native_python_does(name, api, fetch, tmp_path):
    command = [sys.executable, "-c", START + AS_NATIVE[name], api.url, api.host]
    native = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, check=True)
    outcome, output = await fetch(AS_NATIVE[name], api.url)
    assert (outcome.need, output.stderr, output.stdout) == (None, "", native.stdout.decode())


async def test_a_body_of_unknown_length_is_sent_in_chunks(fetch):
    received = asyncio.Future()

    async def answer(reader, writer):
        received.set_result(await reader.readuntil(b"\r\n0\r\n\r\n"))
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nuntil closed")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        code = "print(urlopen(url, iter([b'a\\r\\n', b'bc'])).read())"
        _, output = await fetch(code, url_of(server.sockets[0]))
    assert output.stdout == "b'until closed'\n"
    assert received.result().endswith(b"\r\n\r\n5\r\na\r\nbc\r\n0\r\n\r\n")


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (b"", "RemoteDisconnected"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab", "Incomplete"),
    ],
)
async def test_a_server_that_hangs_up(fetch, reply, error):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        _, output = await fetch("urlopen(url).read()", url_of(server.sockets[0]))
    assert output.stderr.splitlines()[-1].startswith(f"http.client.{error}")


async def test_a_closed_port(fetch, listener):
    _, output = await fetch(REPORT, url_of(listener))
    assert output.stdout == "URLError ConnectionRefusedError(111, 'Connection refused')\n"


async def test_a_handshake_that_takes_too_long(fetch, listener):
    listener.listen()
    _, output = await fetch(REPORT, url_of(listener).replace("http", "https"))
    assert output.stdout == "URLError TimeoutError('timed out')\n"


async def test_an_unknown_name(fetch, monkeypatch):
    async def getaddrinfo(*_, **__):
        raise socket.gaierror(-2, "Name or service not known")

    monkeypatch.setattr("anyio.getaddrinfo", getaddrinfo)
    _, output = await fetch(REPORT, "http://api.test")
    assert output.stdout == "URLError gaierror(-2, 'Name or service not known')\n"


@pytest.mark.parametrize(
    ("scheme", "start"),
    [("http", "HTTPError '"), ("https", "URLError OSError('Tunnel connection failed: 403 ")],
)
async def test_a_refusal_looks_like_a_proxy_s(api, fetch, scheme, start):
    _, output = await fetch(REPORT, f"{scheme}://{api.host}", allowed=False)
    assert output.stdout.startswith(f'{start}{api.host} was refused. Add "{api.host}" to')
    assert api.requests == []


async def test_a_redirect_is_checked_too(api, fetch):
    with mock_api() as other:
        _, output = await fetch(REPORT, f"{api.url}/redirect?to={other.url}")
    assert f"{other.host} was refused" in output.stdout
    assert other.requests == []


async def test_https(secure_api, fetch, monkeypatch):
    trust = ssl.create_default_context(cafile=secure_api.certificate)
    monkeypatch.setattr(http, "_trust", lambda: trust)
    _, output = await fetch("print(urlopen(url + '/bytes?n=2').read())", secure_api.url)
    assert output.stdout == "b'xx'\n"


async def test_an_untrusted_certificate_moves_the_job(secure_api, fetch):
    outcome, _ = await fetch(REPORT, secure_api.url)
    assert "CERTIFICATE_VERIFY_FAILED" in outcome.need


@pytest.mark.parametrize(
    "code",
    ["urlopen(url, [bytes(1 << 20)] * 65)", "[urlopen(url + '/bytes?n=9') for _ in range(33)]"],
)
async def test_passing_a_cap_moves_the_job(api, fetch, code):
    outcome, _ = await fetch(code, api.url)
    assert outcome.status is Status.UNSUPPORTED
    assert "the edge's cap" in outcome.need
