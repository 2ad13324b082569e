"""`twolane mcp`, through the SDK's client."""

import base64
import re
import signal

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from tests.agents.pictures import PNG, SAVE_PNG
from tests.support.service import TWOLANE, eventually, is_gone, new_name

pytestmark = pytest.mark.anyio

TOOLS = [
    "run_code",
    "read_file",
    "write_file",
    "list_files",
    "history",
    "diff",
    "revert",
    "read_more",
]


class Model:
    def __init__(self, service, *options):
        self.workspace = new_name()
        arguments = [*TWOLANE[1:], "mcp", "-w", self.workspace, *options]
        env = service.env | {"NATS_URL": service.url}
        self.session = Client(StdioServerParameters(command=TWOLANE[0], args=arguments, env=env))

    async def call(self, tool, fails=False, **arguments):
        result = await self.session.call_tool(tool, arguments)
        text, *images = result.content
        assert result.is_error == fails, text.text
        self.images = [(each.mime_type, base64.b64decode(each.data)) for each in images]
        return text.text

    async def python(self, code, **more):
        return await self.call("run_code", language="python", code=code, **more)

    async def sandboxes(self, client):
        return [it for it in await client.sandboxes.list() if it.workspace == self.workspace]


@pytest.fixture(scope="module")
async def model(service):
    model = Model(service, "--env", "WHO=me", "--label", "via=mcp")
    async with model.session:
        yield model


async def test_every_tool_and_parameter_is_listed(model):
    tools = (await model.session.list_tools()).tools
    assert [each.name for each in tools] == TOOLS
    assert all(each.description for each in tools)
    assert tools[0].input_schema["required"] == ["language", "code"]
    assert "typescript" in tools[0].input_schema["properties"]["language"]["enum"]
    changing = [each.name for each in tools if not each.annotations.read_only_hint]
    assert changing == ["run_code", "write_file", "revert"]


async def test_files_and_their_history(service, client):
    model = Model(service, "--label", "via=mcp")
    async with model.session:
        assert await model.call("list_files") == "It is empty."
        assert await model.call("history") == "There are no such commits."
        assert await model.call("diff") == "There are no commits yet."
        written = await model.call("write_file", path="in/a.txt", content="1\n2\n")
        assert written == "Committed version 1: added in/a.txt"
        ran = await model.python("open('in/a.txt', 'a').write('3\\n'); print('ok')")
        job = re.fullmatch(
            r"succeeded \(job (\w+)\)\nCommitted version 2: modified in/a.txt\n--- stdout\nok", ran
        )[1]
        await model.call("write_file", path="/workspace/b.json", content='["x"]')
        assert await model.call("read_file", path="b.json") == '["x"]'
        assert await model.call("read_file", path="in/a.txt", first_line=2, last_line=2) == "2\n"
        assert await model.call("read_file", path="in/a.txt", version=1) == "1\n2\n"
        listed = await model.call("list_files", recursive=True)
        assert listed == "b.json  5 bytes\nin/\nin/a.txt  6 bytes"
        history = await model.call("history", path="in", limit=1)
        assert re.match(f"version 2 .* job {job}: modified in/a.txt\nThere are older", history)
        assert "+++ b/in/a.txt\n@@ -1,2 +1,3 @@" in await model.call("diff", new=2)
        assert await model.call("revert", job=job) == "Committed version 4: modified in/a.txt"
        assert await model.call("revert", to_version=1) == "Committed version 5: deleted b.json"
        assert await model.call("diff", old=1) == "Nothing differs."

        await model.python("open('c', 'w')", lasting=True)
        assert await model.sandboxes(client)
    log = await client.workspace(model.workspace).log()
    assert [each.labels["via"] for each in log] == ["mcp"] * 6
    assert log[-2].lane == "edge"
    with anyio.fail_after(60):
        while await model.sandboxes(client):
            await anyio.sleep(0.05)


async def test_state_lasts_only_if_asked_and_files_are_shared(model):
    await model.python("import os; n = 41; open('n', 'w').write(os.environ['WHO'])", lasting=True)
    assert (await model.python("n + 1", lasting=True)).endswith("--- value\n42")
    assert "NameError" in await model.python("n", fails=True)
    await model.python("import os; open('n', 'a').write(os.environ['WHO'])")
    assert "meme" in await model.call("run_code", language="Bash", code="cat n", lasting=True)
    failure = await model.python("1 / 0", lasting=True, fails=True)
    assert failure.count("ZeroDivisionError: division by zero") == 1
    assert "\x1b" not in failure
    sleep = "import time; time.sleep(600)"
    assert "TimeoutError" in await model.python(sleep, lasting=True, timeout_s=0.2, fails=True)


async def test_displayed_markup_comes_as_its_text(model):
    code = "from IPython.display import HTML, Markdown; display(Markdown('# a')); HTML('<hr>')"
    assert (await model.python(code, lasting=True)).endswith("displayed\n# a\n--- value\n<hr>")


async def test_a_cells_changes_can_be_reverted(model):
    job = re.search(r"job (\S+)\)", await model.python("open('oops', 'w')", lasting=True))[1]
    assert (await model.call("revert", job=job)).endswith("deleted oops")


async def test_a_sandbox_that_paused_goes_on_and_one_that_ended_is_replaced(model, client):
    await model.python("kept = 1", lasting=True)
    (info,) = await model.sandboxes(client)
    await client.sandboxes.get(info.id).pause()
    assert (await model.python("kept", lasting=True)).startswith("succeeded")
    await client.sandboxes.get(info.id).kill()
    assert "state had ended" in await model.python("kept", lasting=True, fails=True)
    assert "state had ended" not in await model.python("1", lasting=True)


async def test_images_come_as_images(model):
    content = base64.encodebytes(PNG).decode()
    await model.call("write_file", path="unnamed", content=content, encoding="base64")
    await model.call("read_file", path="unnamed")
    assert model.images == [("image/png", PNG)]
    await model.python(SAVE_PNG)
    assert model.images == [("image/png", PNG)]
    await model.python(f"from IPython.display import Image; Image({PNG!r})", lasting=True)
    assert model.images == [("image/png", PNG)]


@pytest.mark.parametrize("lasting", [False, True])
async def test_long_output_is_cut_and_none_of_it_is_lost(model, lasting):
    whole = "".join(f"{n} é\n" for n in range(30_000))  # more than a job's result holds
    reply = await model.python(
        "print(*(f'{n} é' for n in range(30_000)), sep='\\n')", lasting=lasting
    )
    assert len(reply) < 16_500
    assert reply.endswith("\n29999 é")
    head, _, _ = reply.partition("--- stdout\n")[2].partition("[")
    gathered = head
    while call := re.search(r'read_more\(id="(\w+)", offset=(\d+)\)', reply):
        reply = await model.call("read_more", id=call[1], offset=int(call[2]))
        gathered += reply.partition("\n[")[0]
    assert gathered == whole


async def test_a_file_of_one_long_line_is_cut_too(model):
    await model.call("write_file", path="long", content="a" * 100_000 + "z")
    for reply in (await model.call("read_file", path="long"), await model.call("diff")):
        assert len(reply) < 16_500
        assert "read_more" in reply
        assert "az" in reply


async def test_mistakes_are_explained(model, client):
    await client.workspace(model.workspace).write("bin", b"\0\1")
    await client.workspace(model.workspace).write("line", b"one\n")
    for tool, arguments, told in [
        ("read_file", {"path": "nonesuch"}, "nonesuch"),
        ("read_file", {"path": "../a"}, "leaves the workspace"),
        ("read_file", {"path": "bin"}, "binary"),
        ("read_file", {"path": "line", "first_line": 2}, "has 1"),
        ("read_file", {"path": "line", "version": 999}, "999"),
        ("write_file", {"path": "a", "content": "?", "encoding": "base64"}, "not valid base64"),
        ("revert", {}, "either"),
        ("revert", {"job": "nonesuch"}, "nonesuch"),
        ("read_more", {"id": "t1", "offset": 0}, "Repeat the call"),
        ("history", {"limit": 0}, "limit"),
        ("diff", {"from": 1}, "diff takes old, new, path, and not from."),
        ("nonesuch", {"a": 1}, "nonesuch"),
    ]:
        assert told in await model.call(tool, fails=True, **arguments)


async def test_a_signal_leaves_no_sandbox(service, client):
    model = Model(service)
    async with model.session:
        await model.python("1", lasting=True)
        (server,) = [
            each
            for each in psutil.Process().children()
            if not is_gone(each) and model.workspace in each.cmdline()
        ]
        server.send_signal(signal.SIGTERM)
        await anyio.to_thread.run_sync(eventually, lambda: is_gone(server))
        assert not await model.sandboxes(client)


def test_a_wrong_option_fails_at_the_start(service):
    done = service.cli("mcp", "--profile", "nonesuch", input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert "nonesuch" in done.stderr
