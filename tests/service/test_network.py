"""The allowlist, and what may be repeated, against mock servers on loopback."""

import json
import ssl
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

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
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def secure_api(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with mock_api(context) as server:
        yield server


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A plain file server, with a git repository and a wheel."""
    root = tmp_path_factory.mktemp("served")
    make = "git init -q r && cd r && git -c user.name=t -c user.email=t@t commit -q --allow-empty"
    subprocess.run(f"{make} -m first && git update-server-info", shell=True, cwd=root, check=True)
    with zipfile.ZipFile(root / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('installed')")
        metadata = "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        wheel.writestr("tiny-1.dist-info/METADATA", metadata)
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def service(tmp_path_factory, api, secure_api, files):
    hosts = [api.host, secure_api.host, files]
    config = f"[edge]\nworkers = 1\n[egress]\nallow_private = {hosts}"
    with Service(tmp_path_factory.mktemp("home"), config=config) as running:
        yield running


@pytest.fixture
def other():
    with mock_api() as server:
        yield server
        assert server.requests == []


@pytest.fixture(params=GETS)
def get(request, client, lane):
    async def get(url, *hosts):
        job = {"language": request.param, "code": GETS[request.param], "lane": lane}
        result = await client.run(job, args=[url], allow_hosts=hosts)
        return result.stdout.strip(), [each.host for each in result.refused_hosts]

    return get


async def test_a_listed_host_is_reached_also_through_a_redirect(get, api):
    assert await get(f"{api.url}/redirect?to=/echo", api.host) == ("200", [])


async def test_nothing_is_reached_by_default(get, api):
    before = len(api.requests)
    assert (await get(api.url))[0] == "failed"
    assert len(api.requests) == before
    assert await get("https://unlisted.invalid/") == ("failed", ["unlisted.invalid"])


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
    result = await client.run(sending("GET", "__import__('pip')"))
    assert [attempt.lane for attempt in result.route.attempts] == ["edge", "heavy"]


async def test_after_a_post_a_job_does_not_move(client, sending, api, name):
    result = await client.run(sending("POST", "__import__('pip')"))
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


async def shell(client, code, *hosts, **fields):
    result = await client.run(language="shell", code=code, allow_hosts=hosts, **fields)
    assert result.status is Status.SUCCEEDED, result
    return result.stdout


async def test_curl_pip_and_git_work_through_the_proxy(client, files, secure_api, authority):
    code = f"""set -e
        curl -sS --cacert ca.pem {secure_api.url}/bytes?n=3; echo
        git clone -q http://{files}/r/.git r; git -C r log --format=%s
        pip install -q --no-index --find-links http://{files}/ --target lib tiny
        python lib/tiny.py"""
    trust = {"ca.pem": authority.cert_pem.bytes()}
    assert (
        await shell(client, code, files, secure_api.host, files=trust) == "xxx\nfirst\ninstalled\n"
    )


async def test_the_proxy_cannot_be_gone_round(client, api):
    before = len(api.requests)
    code = f"curl -s --noproxy '*' {api.url}; echo $?; ls /sys/class/net | grep -c ^eth; true"
    assert await shell(client, code, api.host) == "7\n0\n"
    assert len(api.requests) == before


async def test_a_request_goes_to_the_host_that_was_checked_whatever_its_header_says(client, api):
    code = f"curl -sS -H 'Host: elsewhere.invalid' -X PUT -d hello '{api.url}/a?b=//c'"
    seen = json.loads(await shell(client, code, api.host))
    assert (seen["headers"]["host"], seen["path"], seen["body"]) == (api.host, "/a?b=//c", "hello")


async def test_large_bodies_and_many_connections_pass_whole(client, api):
    code = f"""curl -sS '{api.url}/bytes?n=30000000' | tee /tmp/big | wc -c
        curl -sS --data-binary @/tmp/big {api.url}/echo | tr -cd x | wc -c
        curl -s --parallel --parallel-immediate --parallel-max 200 \\
            '{api.url}/bytes?n=5&s=0.2&[1-200]' | wc -c"""
    down, up, many = map(int, (await shell(client, code, api.host)).split())
    assert (down, many) == (30_000_000, 1000)
    assert 0 <= up - down < 10  # the echo's own headers hold an x or two


async def test_a_job_can_reach_a_server_of_its_own(client):
    code = """python -m http.server 8000 >/dev/null 2>&1 & echo own > f
        until curl -s localhost:8000/f; do sleep 0.05; done"""
    assert await shell(client, code) == "own\n"


async def test_a_container_that_opened_a_connection_is_not_rerun(client, sending, name):
    job = sending("GET", "print('started'); time.sleep(1); open('f', 'w').close()")
    running = await started(client, **job, workspace=name, lane="heavy")
    await client.workspace(name).write("f", "first")
    assert (await running).status is Status.CONFLICT
