from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def server(sandbox):
    sandbox.files.write(
        "/tmp/echo_server.py", Path(__file__).with_name("echo_server.py").read_text()
    )
    handle = sandbox.commands.run("python3 /tmp/echo_server.py", background=True, timeout=0)
    next(iter(handle))
    yield {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
    handle.kill()


def test_a_request_reaches_a_server_by_its_host(http, sandbox, server):
    assert sandbox.get_host(8000) == f"8000-{sandbox.sandbox_id}.localhost:{http.base_url.port}"
    body, headers = bytes(range(256)) * 5000, server | {"Host": sandbox.get_host(8000)}
    reply = http.post("/sandboxes/a%2Fb?c=d", content=body, headers=headers)
    assert (reply.status_code, reply.content) == (202, body)
    assert reply.headers["x-path"] == "/sandboxes/a%2Fb?c=d"
    assert "token" not in reply.headers["x-headers"].lower()


def test_or_by_headers(http, sandbox, server):
    headers = server | {"E2b-Sandbox-Id": sandbox.sandbox_id}
    statuses = [
        http.post("/", headers=headers | {"E2b-Sandbox-Port": port}).status_code
        for port in ("8000", "8001", "0", "http")
    ]
    assert statuses == [202, 502, 400, 400]
