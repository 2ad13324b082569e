"""The allowlist, and what may be repeated, against mock servers on loopback."""

import pytest

from tests.support.mock_api import mock_api
from tests.support.output import started
from tests.support.service import Service
from twolane import Status

pytestmark = pytest.mark.anyio

GETS = {
    "python": """import sys, urllib.request
try: print(urllib.request.urlopen(sys.argv[1]).status)
except OSError: print('failed')""",
    "javascript": "fetch(process.argv[2]).then(r => r.status, () => 'failed').then(console.log)",
}
SENDS = """import urllib.request as r, sys, time
r.urlopen(r.Request(sys.argv[1], method=sys.argv[2])).read()
"""


@pytest.fixture(scope="module")
def api():
    with mock_api() as server:
        yield server


@pytest.fixture(scope="module")
def service(tmp_path_factory, api):
    config = f'[edge]\nworkers = 1\n[egress]\nallow_private = ["{api.host}"]'
    with Service(tmp_path_factory.mktemp("home"), config=config) as running:
        yield running


@pytest.fixture
def other():
    with mock_api() as server:
        yield server
        assert server.requests == []


@pytest.fixture(params=GETS)
def get(request, client):
    async def get(url, *hosts):
        job = {"language": request.param, "code": GETS[request.param], "lane": "edge"}
        result = await client.run(job, args=[url], allow_hosts=hosts)
        return result.stdout.strip(), [each.host for each in result.refused_hosts]

    return get


async def test_a_listed_host_is_reached_also_through_a_redirect(get, api):
    assert await get(f"{api.url}/redirect?to=/echo", api.host) == ("200", [])


async def test_nothing_is_reached_by_default(get, api):
    assert await get(api.url) == ("failed", [api.host])


async def test_an_unlisted_port_is_refused_also_through_a_redirect(get, api, other):
    assert await get(other.url, api.host) == ("failed", [other.host])
    assert await get(f"{api.url}/redirect?to={other.url}", api.host) == ("failed", [other.host])


async def test_a_listed_name_with_a_private_address_is_refused(get, other):
    host = f"localhost:{other.server_port}"
    assert await get(f"http://{host}/", host) == ("failed", [host])


@pytest.fixture
def sending(api, name):
    def job(method, then):
        code, args = SENDS + then, [f"{api.url}/{name}", method]
        return {"language": "python", "code": code, "args": args, "allow_hosts": [api.host]}

    return job


async def test_after_a_get_a_job_still_moves(client, sending):
    result = await client.run(sending("GET", "import subprocess; subprocess.run(['true'])"))
    assert [attempt.lane for attempt in result.route.attempts] == ["edge", "heavy"]


async def test_after_a_post_a_job_does_not_move(client, sending, api, name):
    result = await client.run(sending("POST", "import subprocess; subprocess.run(['true'])"))
    assert (result.status, result.lane) == (Status.UNSUPPORTED, "edge")
    assert "may not be repeated" in result.error.message
    assert api.requests.count(("POST", f"/{name}")) == 1


async def test_after_a_post_a_job_has_the_edges_full_cpu_time(client, sending):
    result = await client.run(sending("POST", "while time.process_time() < 0.5: pass"))
    assert (result.status, result.lane) == (Status.SUCCEEDED, "edge")


async def test_after_a_post_a_job_is_not_rerun(client, sending, api, name):
    job = sending("POST", "print('started'); time.sleep(1); open('f', 'w').close()")
    running = await started(client, **job, workspace=name)
    await client.workspace(name).write("f", "first")
    assert (await running).status is Status.CONFLICT
    assert api.requests.count(("POST", f"/{name}")) == 1
