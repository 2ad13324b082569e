"""Who may see and change what, without a browser."""

import re

import httpx
import pytest

import twolane
from twolane_app.console import routes, tokens

pytestmark = pytest.mark.anyio


@pytest.fixture
async def signed_in(service):
    async with httpx.AsyncClient(base_url=f"{service.http_url}/console/", timeout=60) as http:

        async def sign_in(**proof):
            token = (await http.post("sign-in", json=proof)).json()["token"]
            headers = {"Authorization": f"Bearer {token}"}
            return lambda path, **fields: http.request(
                "POST" if fields else "GET", f"api/{path}", headers=headers, json=fields or None
            )

        yield sign_in


@pytest.fixture
async def admin(signed_in, service):
    return await signed_in(link=service.link.partition("=")[2])


def test_every_route_needs_a_session_and_sets_no_cookie(service):
    link = service.link.partition("=")[2]
    calls = [("GET", it) for it in routes._PAGES] + [("POST", it) for it in routes._ACTIONS]
    with httpx.Client(base_url=f"{service.http_url}/console/") as http:
        assert "set-cookie" not in http.post("sign-in", json={"link": link}).headers
        for method, path in calls:
            address = "api" + re.sub(r"{\w+}", "admin", path)
            for header in (b"", f"Bearer {link}".encode(), b"Bearer admin.x.\xff"):
                reply = http.request(method, address, headers={"Authorization": header})
                assert reply.status_code == 401, path
        asking = {"Origin": "http://other.example", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in http.options("api/jobs", headers=asking).headers
        assert "frame-ancestors 'none'" in http.get("").headers["content-security-policy"]


def test_a_token_ends_in_time_and_with_its_key(monkeypatch):
    token = tokens.new_token("bob", "key", "link")
    name, expiry, proof = token.split(".")
    assert tokens.is_valid(token, "key", "link")
    assert not tokens.is_valid(token, "rotated", "link")
    assert not tokens.is_valid(f"{name}.{expiry}0.{proof}", "key", "link")
    monkeypatch.setattr("time.time", lambda: int(expiry))
    assert not tokens.is_valid(token, "key", "link")


async def test_a_principal_sees_only_what_it_may(client, signed_in, name):
    code = "open('open', 'w').write('for-all'); open('closed', 'w').write('for-admin')"
    await client.run(language="py", code=code, workspace=name, id=f"job-{name}")
    await client.workspace(f"hidden-{name}").write("f", "for-admin")
    key = await client.keys.add(f"c{name}", read=[f"{name}:open"], profiles=["small"])
    bob = await signed_in(name=key.name, key=key.password)
    async with await client.sandboxes.create() as sandbox:
        for path in ("", "jobs", "sandboxes", "workspaces", "audit", "profiles"):
            reply = await bob(path)
            assert reply.status_code == 200
            assert not re.search(f"job-{name}|hidden-|{sandbox.id}|Workers|tiny", reply.text)
        for view in ("", "/diff", "/history"):
            text = (await bob(f"workspaces/{name}{view}")).text
            assert "open" in text
            assert not re.search("closed|for-admin", text)
        forbidden = [
            await bob(f"jobs/admin/job-{name}"),
            await bob(f"jobs/admin/job-{name}/again", go="on"),
            await bob("jobs?principal=admin"),
            await bob("audit?principal=admin"),
            await bob(f"sandboxes/admin/{sandbox.id}"),
            await bob(f"sandboxes/admin/{sandbox.id}/run", command="id"),
            await bob(f"workspaces/hidden-{name}/download?path=f"),
            await bob(f"workspaces/{name}/revert", to="0"),
            await bob("jobs", language="python", code="1", profile="tiny"),
        ]
        assert [each.status_code for each in forbidden] == [403] * len(forbidden)
        assert (await bob(f"sandboxes/{key.name}/{sandbox.id}")).status_code == 404
    assert (await bob(f"workspaces/{name}/download?path=closed")).status_code == 404


async def test_admin_repeats_anothers_job_with_that_ones_rights(service, client, admin, name):
    key = await client.keys.add(f"c{name}")
    async with twolane.connect(service.url_for(key)) as bob:
        await bob.run(language="py", code="open('f', 'w')", workspace=name, id=name)
        assert f"jobs/{key.name}/{name}" in (await admin("jobs")).text
        again = (await admin(f"jobs/{key.name}/{name}/again", go="on")).json()["go"]
        assert (await bob.result(again.rpartition("/")[2])).error.code == "not_permitted"
    (entry,) = await client.audit(event="key", limit=1)
    assert entry.detail == f"used {key.name}'s for /jobs/{key.name}/{name}/again"


async def test_a_workspaces_file_is_never_active_content(client, admin, name):
    await client.workspace(name).write("a.svg", "<svg onload='alert(1)'/>")
    saved = await admin(f"workspaces/{name}/download?path=a.svg")
    assert saved.text == "<svg onload='alert(1)'/>"
    assert saved.headers["content-type"] == "application/octet-stream"
    assert saved.headers["x-content-type-options"] == "nosniff"
    assert not re.search("<svg|<img", (await admin(f"workspaces/{name}?path=a.svg")).text)


async def test_a_picture_is_known_by_its_content(client, admin, name):
    for path, content, shown in (("a.png", b"words", "<td>words"), ("b", b"GIF89a\0", "<img")):
        await client.workspace(name).write(path, content)
        assert shown in (await admin(f"workspaces/{name}?path={path}")).text


async def test_a_diff_of_long_lines_is_cut(client, admin, name):
    code = "for n in range(20): open(str(n), 'w').write('x' * 250_000)"
    await client.run(language="py", code=code, workspace=name, lane="edge")
    text = (await admin(f"workspaces/{name}/diff")).text
    assert f"There is more. <code>twolane ws diff {name} 0 1<" in text
    assert len(text) < 3 << 20


async def test_a_large_value_is_not_indented(client, admin, name):
    wide = [[[0] * 40_000]]
    await client.run(language="py", code="def handler(_): pass", input=wide, id=name)
    assert "[[[0,0," in (await admin(f"jobs/admin/{name}")).text


async def test_output_is_shown_without_terminal_codes(client, admin, name):
    output = "\x1b]0;title\x07\x1b[38:5:1mred\x1b(B\x1b[m and \x1b]8;;x\x1b\\plain"
    await client.run(language="py", code=f"print({output!r})", id=name)
    assert "\nred and plain\n" in (await admin(f"jobs/admin/{name}")).text


async def test_a_profile_says_where_each_setting_comes_from(admin):
    text = " ".join(re.sub("<[^>]*>", " ", (await admin("profiles")).text).split())
    tiny = text.partition("tiny inherits small, which inherits default")[2]
    for setting in ("timeout_s 9.0 its own", "memory_mb 200 small", "user user default"):
        assert setting in tiny


async def test_the_overview_counts_a_principals_jobs(service, client, signed_in, name):
    key = await client.keys.add(f"c{name}")
    async with twolane.connect(service.url_for(key)) as bob:
        for language, code in (("js", "1"), ("js", "2"), ("js", "throw 3"), ("sh", "true")):
            await bob.run(language=language, code=code)
    reply = await (await signed_in(name=key.name, key=key.password))("?span=1h")
    text = " ".join(re.sub("<[^>]*>", " ", reply.text).split())
    for figures in ("Jobs ended 4 Did not succeed 1", "edge 3 75.0%", "heavy 1 25.0%"):
        assert figures in text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("jobs/admin/no%20such", 404),
        ("jobs/nobody/x", 404),
        ("jobs?status=fine", 400),
        ("jobs?before_s=x", 400),
        ("sandboxes/admin/%3E", 404),
        ("workspaces/a.b", 400),
        ("workspaces/none/diff?at=-1", 400),
        ("elsewhere", 404),
    ],
)
async def test_a_wrong_address_gets_a_page_that_says_so(admin, path, status):
    reply = await admin(path)
    assert (reply.status_code, "overview" in reply.text) == (status, True)
