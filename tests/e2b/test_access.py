"""Every route is taken from the server's own table, so that a new one cannot be forgotten."""

import re

import pytest
from e2b import AuthenticationException, Sandbox

from twolane_app.e2b.access import token
from twolane_app.e2b.routes import e2b_routes
from twolane_app.http.credentials import Caller

TRAFFIC, *PLAIN = e2b_routes(None, {}, None)


def requests_for(routes, sandbox_id):
    for route in routes:
        for method in (route.methods or {"GET", "POST"}) - {"HEAD"}:
            yield method, re.sub("{.*}", sandbox_id, route.path)


@pytest.fixture
def stranger(client, name):
    return client.keys.add(f"k{name}")


def test_each_control_route_needs_a_key(http, sandbox, stranger):
    for method, path in requests_for(PLAIN, sandbox.sandbox_id):
        for key in (None, "e2b_", "e2b_" + "0" * 48, stranger.password, sandbox._envd_access_token):
            reply = http.request(method, path, headers={"X-API-Key": key} if key else {})
            assert reply.status_code == 401, (method, path, key)


def test_a_key_finds_only_its_own_sandboxes(http, sandbox, stranger):
    key = {"X-API-Key": f"e2b_{stranger.password}"}
    body = {"timeout": 1, "pausedRetentionSeconds": 1}
    routes = [each for each in PLAIN if "/sandboxes/{id}" in each.path]
    for method, path in requests_for(routes, sandbox.sandbox_id):
        assert http.request(method, path, headers=key, json=body).status_code == 404, path
    assert http.get("/v2/sandboxes", headers=key).json() == []
    assert sandbox.is_running()


def test_each_route_of_a_sandbox_needs_its_token(http, service, sandbox, stranger):
    admin = Caller("admin", service.variables["E2B_API_KEY"].removeprefix("e2b_"), None)
    other = Caller(stranger.name, stranger.password, None)
    proof = token(other, sandbox.sandbox_id, "access").partition(".")[2]
    wrong = ["", "admin.", f"admin.{proof}", token(admin, "0" * 20, "access"), admin.password]
    tables = {port: router.routes for port, router in TRAFFIC._ours.items()}
    for port, routes in (tables | {"8000": PLAIN[:1]}).items():
        target = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": port}
        for method, path in [*requests_for(routes, "x"), ("GET", "/unknown")]:
            for given in wrong:
                tokens = {"X-Access-Token": given, "E2B-Traffic-Access-Token": given}
                assert http.request(method, path, headers=target | tokens).status_code == 401, path


def test_a_token_that_another_principal_makes_opens_nothing(http, envd, sandbox, stranger):
    made = token(Caller(stranger.name, stranger.password, None), sandbox.sandbox_id, "access")
    for path in ("/health", "/files?path=/etc/passwd"):
        assert http.get(path, headers=envd).is_success
        assert http.get(path, headers=envd | {"X-Access-Token": made}).status_code == 502


def test_the_traffic_token_runs_no_code(http, sandbox):
    given = sandbox.traffic_access_token
    headers = {"E2b-Sandbox-Id": sandbox.sandbox_id}
    headers |= {"X-Access-Token": given, "E2B-Traffic-Access-Token": given}
    for port, path in (("49999", "/execute"), ("49983", "/process.Process/Start")):
        assert http.post(path, headers=headers | {"E2b-Sandbox-Port": port}).status_code == 401


def test_tokens_end_with_their_key(client, service, stranger):
    variables = service.cli("env", "--as", stranger.name).stdout
    assert f"export E2B_API_KEY=e2b_{stranger.password}\n" in variables
    theirs = Sandbox.create(api_key=f"e2b_{stranger.password}")
    assert theirs.commands.run("echo mine").stdout == "mine\n"
    rotated = client.keys.rotate(stranger.name)
    for attempt in (theirs.get_info, theirs.commands.list):
        with pytest.raises(AuthenticationException):
            attempt()
    assert Sandbox.kill(theirs.sandbox_id, api_key=f"e2b_{rotated.password}")
