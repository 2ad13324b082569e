"""`fetch` against mock APIs on loopback."""

import asyncio
import ssl
import subprocess
from pathlib import Path

import httpcore
import pytest
import trustme
from msgspec.structs import replace

from edge_runtime import http
from tests.support import mock_api as mock_api_module
from tests.support.attempts import attempt_for
from tests.support.mock_api import mock_api
from twolane import Status

pytestmark = pytest.mark.anyio

PROGRAM = Path(__file__).with_name("fetching") / "program.mjs"
CLOSED_PORT = "127.0.0.1:2"
UNDER_NODE = """
import subprocess, sys
with mock_api() as api, mock_api() as other:
    open("main.mjs", "w").write(sys.stdin.read())
    subprocess.run(["node", "main.mjs", api.url, other.url], check=True, timeout=100)
"""


@pytest.fixture
def api():
    with mock_api() as server:
        yield server


@pytest.fixture
def start(store, api):
    """Makes an attempt that may reach the mock, whose URL its program has as `api`."""

    async def start(code, server=api):
        code = f"const api = {server.url!r};\n{code}"
        return await attempt_for(store, "javascript", code, allow_hosts=[server.host])

    return start


async def test_it_does_what_node_does(run, api, default_image):
    command = ["docker", "run", "--rm", "-i", "--network", "none", default_image, "python", "-c"]
    command.append(Path(mock_api_module.__file__).read_text() + UNDER_NODE)
    expected = subprocess.check_output(command, input=PROGRAM.read_bytes()).decode()
    with mock_api() as other:
        outcome, output = await run(
            file="main.mjs",
            committed={"main.mjs": PROGRAM.read_text("utf-8")},
            args=[api.url, other.url],
            allow_hosts=[api.host, other.host, CLOSED_PORT],
        )
    assert outcome.status is Status.SUCCEEDED, (outcome.need, output.stderr)
    assert output.stdout.splitlines() == expected.splitlines()


async def test_a_redirect_to_an_unlisted_port_is_refused(lane, start):
    with mock_api() as unlisted:
        attempt = await start(
            f"await fetch(api + '/redirect?to={unlisted.url}')"
            ".catch((error) => console.log(`${error}`, error.cause.message))"
        )
        await lane.run(attempt)
    [refusal] = attempt.egress.refused
    assert refusal.host == unlisted.host
    assert attempt.output.stdout == f"TypeError: fetch failed {refusal.message}\n"
    assert not unlisted.requests


@pytest.mark.parametrize(
    ("call", "has_effect"),
    [
        ("fetch(api)", False),
        ("fetch(api, { method: 'HEAD' })", False),
        ("fetch(api, { method: 'POST' })", True),
        (f"fetch('http://{CLOSED_PORT}', {{ method: 'POST' }})", False),
        ("fetch(api, { method: 'POST', signal: AbortSignal.abort() })", False),
    ],
)
async def test_only_a_request_that_may_change_something_is_an_effect(lane, start, call, has_effect):
    attempt = await start(f"await {call}.catch(() => {{}})")
    assert (await lane.run(attempt)).status is Status.SUCCEEDED
    assert attempt.egress.had_effect is has_effect


async def test_after_an_effect_an_error_keeps_the_engines_wording(lane, start):
    attempt = await start(
        "await fetch(api, { method: 'POST' });"
        "try { [].absent() } catch (error) { console.log(`${error}`) }"
    )
    await lane.run(attempt)
    assert attempt.output.stdout == "TypeError: not a function\n"


@pytest.mark.parametrize("coding", [b"utf-8", b"identity", b"gzip, unheard-of"])
async def test_a_body_in_an_unknown_coding_is_passed_on(coding):
    async def pieces():
        yield b"as sent"

    raw = httpcore.Response(200, headers=[(b"Content-Encoding", coding)], content=pieces())
    assert await http.Response(raw, decode=True).read() == b"as sent"


@pytest.mark.parametrize(
    ("name", "is_trusted", "printed"),
    [
        ("127.0.0.1", True, "200"),
        ("127.0.0.1", False, "UNABLE_TO_VERIFY_LEAF_SIGNATURE"),
        ("other.test", True, "ERR_TLS_CERT_ALTNAME_INVALID"),
    ],
)
async def test_https_checks_the_certificate(lane, start, monkeypatch, name, is_trusted, printed):
    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert(name).configure_cert(serving)
    if is_trusted:
        authority.configure_trust(trusting)
    monkeypatch.setattr(http, "_trust", lambda: trusting)
    with mock_api(serving) as server:
        code = "console.log(await fetch(api).then((r) => r.status, (error) => error.cause.code))"
        attempt = await start(code, server)
        await lane.run(attempt)
    assert attempt.output.stdout == f"{printed}\n"


@pytest.mark.parametrize(
    ("code", "need"),
    [
        ("for (;;) await fetch(api)", "makes over 5 requests"),
        ("await (await fetch(api + '/bytes?n=2000000')).text()", "reads a response of over 1 MiB"),
        ("await (await fetch(api + '/bytes?n=9000000&gzip=1')).text()", "reads a response of over"),
        ("await fetch(api, { method: 'PUT', body: new Uint8Array(2e6) })", "sends a body of over"),
    ],
)
async def test_a_cap_ends_the_attempt(lane, start, monkeypatch, code, need):
    monkeypatch.setattr(http, "MAX_REQUESTS", 5)
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 1 << 20)
    attempt = await start(f"try {{ {code} }} finally {{ console.log('never') }}")
    outcome = await lane.run(attempt)
    assert outcome.status is Status.UNSUPPORTED
    assert outcome.need.startswith(need)
    assert not attempt.output.stdout


async def test_uploads_share_one_cap(lane, start):
    attempt = await start(
        "for (const _ of 'abc') fetch(api, { method: 'PUT', body: 'x'.repeat(23e6) })"
    )
    attempt = replace(attempt, budget=replace(attempt.budget, memory_bytes=512 << 20))
    assert (await lane.run(attempt)).need.startswith("sends over 64 MiB at once")
    assert not attempt.egress.had_effect


async def test_requests_overlap_and_hold_up_no_other_job(lane, start):
    waiting = await start(
        """
        const responses = await Promise.all(Array.from({ length: 20 }, () => fetch(api + "/drip")));
        console.log("all are open");
        console.log(new Set(await Promise.all(responses.map((response) => response.text()))));
        """
    )
    running = asyncio.ensure_future(lane.run(waiting))
    await waiting.output.began.wait()
    await lane.run(await start("await fetch(api + '/release')"))
    await running
    assert waiting.output.stdout == "all are open\nSet(1) { 'firstsecond' }\n"


async def test_a_job_can_be_cancelled_in_mid_body(lane, start):
    attempt = await start("for await (const _ of (await fetch(api + '/drip')).body) console.log(1)")
    running = asyncio.ensure_future(lane.run(attempt))
    await attempt.output.began.wait()
    attempt.cancelled.set_result(None)
    assert (await running).status is Status.CANCELLED
