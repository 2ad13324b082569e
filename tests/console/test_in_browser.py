"""The console as a person uses it."""

import pytest
from playwright.async_api import expect

from tests.support.browser import chromium

pytestmark = pytest.mark.anyio
expect.set_options(timeout=60_000)

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as running:
        yield running


@pytest.fixture
async def stranger(browser, service):
    """A page that has not signed in. Any alert, fault or request to elsewhere fails the test."""
    context, mishaps = await browser.new_context(), []
    context.set_default_timeout(60_000)
    page = await context.new_page()

    async def on_dialog(dialog):
        if dialog.type != "confirm":
            mishaps.append(dialog.message)
        await dialog.accept()

    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("console", lambda it: "Security Policy" in it.text and mishaps.append(it.text))
    page.on("request", lambda it: service.http_url in it.url or mishaps.append(it.url))
    yield page
    await context.close()
    assert not mishaps


@pytest.fixture
async def page(stranger, service):
    await stranger.goto(service.link)
    await expect(stranger.locator("h1")).to_have_text("Overview")
    return stranger


async def press(page, words):
    await page.get_by_role("button", name=words, exact=True).click()


async def follow(page, words):
    await page.get_by_role("link", name=words, exact=True).first.click()


async def try_job(page, code, language="python", workspace=""):
    await follow(page, "Jobs")
    await page.get_by_label("Code").fill(code)
    await page.get_by_label("Language").select_option(language)
    await page.get_by_label("Workspace").fill(workspace)
    await press(page, "Run")


async def test_signing_in_and_out(stranger, service, client, name):
    key = await client.keys.add(f"c{name}")
    await stranger.goto(service.link[:-4])
    await expect(stranger.get_by_role("status")).to_contain_text("twolane console")
    await stranger.get_by_label("Name").fill(key.name.upper())
    await stranger.get_by_label("Key").fill("wrong")
    await press(stranger, "Sign in")
    await expect(stranger.get_by_role("status")).to_have_text("The name or the key is wrong.")
    await stranger.get_by_label("Key").fill(key.password)
    await press(stranger, "Sign in")
    await expect(stranger.locator("#viewer")).to_have_text(key.name)
    await expect(stranger.locator("main")).to_contain_text("No job has ended")
    await client.keys.revoke(key.name)
    await expect(stranger.locator("h1")).to_have_text("Sign in")

    await stranger.goto(service.cli("console").stdout.strip())
    await expect(stranger.locator("#viewer")).to_have_text("admin")
    assert "sign-in" not in stranger.url
    await press(stranger, "Sign out")
    await stranger.reload()
    await expect(stranger.locator("h1")).to_have_text("Sign in")


async def test_running_a_job_opening_its_diff_and_reverting_it(page, client, name):
    await client.workspace(name).write("a.txt", "old\n")
    await try_job(page, "open('a.txt', 'w').write('new\\n')\nprint(6 * 7)", workspace=name)
    await expect(page.locator("#heading")).to_contain_text("succeeded")
    await expect(page.locator("#output pre")).to_have_text("42")
    await expect(page.locator("main")).to_contain_text("needs nothing that the edge lacks")
    await follow(page, "version 2")
    await expect(page.get_by_role("button", name="Compare")).to_be_visible()
    await expect(page.locator("tr.deleted, tr.added")).to_have_text(["-old", "+new"])
    await press(page, "Revert")
    await expect(page.locator("tr.deleted, tr.added")).to_have_text(["-new", "+old"])
    assert await client.workspace(name).read("a.txt") == b"old\n"

    await follow(page, "a.txt")
    await page.get_by_label("Version").fill("2")
    await press(page, "Show")
    await expect(page.locator(".lines")).to_contain_text("new")
    async with page.expect_download() as saving:
        await press(page, "Download")
    assert (await (await saving.value).path()).read_text() == "new\n"
    await follow(page, "Blame")
    await expect(page.locator(".lines")).to_contain_text("v2")


async def test_a_files_odd_name_survives_links_and_forms(page, service, client, name):
    await client.workspace(name).write(" a#?%41ü ", "odd\n")
    await page.goto(f"{service.http_url}/console/#/workspaces/{name}")
    await follow(page, "a#?%41ü")
    await expect(page.locator(".lines")).to_contain_text("odd")
    await press(page, "Show")
    await expect(page.get_by_role("link", name="Newest")).to_be_visible()
    await expect(page.locator(".lines")).to_contain_text("odd")


async def test_watching_cancelling_and_repeating_a_job(page):
    await try_job(page, "echo one; sleep 2; echo two; sleep 200", "shell")
    await expect(page.locator("#output pre")).to_have_text("one two")
    await press(page, "Cancel")
    await expect(page.locator("#heading")).to_contain_text("cancelled")
    first = page.url
    await press(page, "Run again")
    await expect(page.locator("#heading")).to_contain_text("running")
    assert page.url != first
    await press(page, "Cancel")
    await expect(page.locator("#heading")).to_contain_text("cancelled")


async def test_a_mistake_is_named_and_what_was_typed_stays(page):
    await try_job(page, "print(1)", workspace="no spaces")
    await expect(page.get_by_role("status")).to_contain_text("workspace")
    await expect(page.get_by_label("Code")).to_have_value("print(1)")


async def test_a_sandbox_from_start_to_stop(page, client, name):
    await follow(page, "Sandboxes")
    await page.get_by_label("Workspace").fill(name)
    await press(page, "Start a sandbox")
    await page.get_by_label("Command").fill(f"echo '{MARKUP}' | tee f; exit 3")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("log")).to_contain_text(f"{MARKUP} Exit code 3 Committed")
    (info,) = (each for each in await client.sandboxes.list() if each.workspace == name)
    await client.sandboxes.get(info.id).start(["sleep", "200"], tag="mcp")
    for tab, text in (("Logs", "exited with 3"), ("Processes", "MCP server"), ("Events", "commit")):
        await follow(page, tab)
        await expect(page.locator("#view")).to_contain_text(text)
    await press(page, "Pause")
    await expect(page.locator("#heading")).to_contain_text("paused")
    await follow(page, "Sandboxes")
    await expect(page.locator("h1")).to_have_text("Sandboxes")
    await press(page, "Resume")
    await expect(page.locator("#sandboxes")).to_contain_text("running")
    await press(page, "Stop")
    await expect(page.locator("#sandboxes")).to_contain_text("There are no sandboxes")


async def test_what_a_job_wrote_is_text_on_every_page(page, service, client, name):
    path = MARKUP.replace("/", "")
    code = f"print({MARKUP!r}); open({path!r}, 'w').write({MARKUP!r})"
    labels = {MARKUP: f'"{MARKUP}'}
    await client.run(language="py", code=code, workspace=name, labels=labels, id=name)
    views = ["", f"?path={path}", "/history", "/diff", f"/blame?path={path}", f"?path=no{path}"]
    pages = [f"jobs?search={name}", f"jobs/admin/{name}"]
    for address in [*pages, *(f"workspaces/{name}{view}" for view in views)]:
        await page.evaluate("document.querySelector('main').replaceChildren()")
        await page.goto(f"{service.http_url}/console/#/{address}")
        await expect(page.locator("main")).to_contain_text("<script>alert(1)")
        assert await page.locator("main script, main img").count() == 0


async def test_a_link_cannot_make_the_page_show_what_is_not_a_view(page, service):
    await follow(page, "Profiles")
    await expect(page.locator("h1")).to_have_text("Profiles")
    await page.goto(f"{service.http_url}/console/#/../index.html")
    await expect(page.locator("h1")).to_have_text("Overview")
