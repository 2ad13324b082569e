"""JavaScript handlers, which give the same result in both lanes."""

import base64

import pytest

pytestmark = pytest.mark.anyio


@pytest.fixture
def run(client, lane):
    async def run(code=None, **fields):
        return await client.run(language="javascript", code=code, lane=lane, **fields)

    return run


def fetching(body):
    return f"export default {{ async fetch(request, env, ctx) {{ {body} }} }};"


REQUEST = {"url": "https://example.com/"}


@pytest.mark.parametrize(
    ("code", "given", "value"),
    [
        ("export default ({ a, b }) => a + b", {"a": 1, "b": 2}, 3),
        ("const k = await 2; export default async (n) => [n * k, import.meta.main]", 4, [8, True]),
        ("module.exports = (given) => [given, require.main === module]", None, [None, True]),
        ("exports.default = (text) => text + '\\u{1F600}'", "é", "é\U0001f600"),
        ("export default () => {}", 0, None),
        (
            "export default () => ({ a: NaN, b: undefined, c: new Date(0) })",
            0,
            {"a": None, "c": "1970-01-01T00:00:00.000Z"},
        ),
    ],
)
async def test_the_default_export_is_called_with_the_input(run, code, given, value):
    result = await run(code, input=given)
    assert (result.status, result.stderr, result.value) == ("succeeded", "", value)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("lib/a.js", "console.log('once'); export default (n) => n + 1"),
        ("a.cjs", "console.log('once'); module.exports = (n) => n + 1"),
    ],
)
async def test_a_file_has_a_handler_too(run, file, code):
    result = await run(file=file, files={file: code}, input=1)
    assert (result.status, result.stdout, result.value) == ("succeeded", "once\n", 2)


async def test_without_an_input_nothing_is_called(run):
    result = await run("export default () => console.log('called')")
    assert (result.status, result.stdout, result.value) == ("succeeded", "", None)


async def test_a_large_input_value_and_output_arrive_whole(run):
    code = "export default (text) => { console.log(text); return text.repeat(2) }"
    result = await run(code, input="x" * 1_500_000)
    assert result.value == "x" * 3_000_000
    assert len(result.stdout) + result.stdout_dropped_bytes >= 1_500_001


@pytest.mark.parametrize(
    "code",
    [
        "export default () => process.exit(0)",
        "process.exit(0); module.exports = () => 1",
        "export default () => new Promise(() => {})",
    ],
)
async def test_ending_before_the_handler_returns_is_a_failure(run, code):
    result = await run(code, input=1)
    assert (result.status, result.exit_code, result.error.code) == ("failed", 0, "no_value")


@pytest.mark.parametrize(
    ("code", "fields", "message"),
    [
        ("export const handler = () => 1", {"input": 1}, "default export is undefined"),
        ("exports.handler = () => 1", {"input": 1}, "default export is an object"),
        ("export default () => {\n  throw new Error('no');\n}", {"input": 1}, "main.js:2:"),
        ("export default async () => { throw 'plain' }", {"input": 1}, "Uncaught 'plain'"),
        ("throw new Error('early'); export default () => 1", {"input": 1}, "Error: early"),
        ("export default () => 1n", {"input": 1}, "cannot be written as JSON"),
        ("export default (a) => (a.a = a)", {"input": {}}, "cannot be written as JSON"),
        ("export default () => 1", {"request": REQUEST}, "has no `fetch` method"),
        (fetching("return 'text'"), {"request": REQUEST}, "it returned a string"),
    ],
)
async def test_a_mistake_is_explained(run, code, fields, message):
    result = await run(code, **fields)
    assert (result.status, result.exit_code, result.value) == ("failed", 1, None)
    assert message in result.stderr
    assert ".twolane" not in result.stderr


@pytest.mark.parametrize("export", ["export default", "module.exports ="])
async def test_the_job_ends_with_its_handler(run, export):
    code = f"""
        setInterval(() => console.log("timer"), 60_000);
        process.on("exit", (code) => console.log("exit", code));
        process.nextTick(() => console.log("tick"));
        {export} async () => {{
          console.log("called");
          await new Promise((resolve) => setTimeout(resolve, 5));
          setTimeout(() => console.log("too late"));
          return 1;
        }};"""
    result = await run(code, input=None)
    assert (result.status, result.value) == ("succeeded", 1)
    assert result.stdout == "tick\ncalled\nexit 0\n"


async def test_fetch_gets_the_request_and_the_environment(run):
    code = fetching("""
        ctx.passThroughOnException();
        const { method, url, headers } = request;
        const seen = [request instanceof Request, method, url, headers.get("x-a"), env];
        const cookies = [["Set-Cookie", "a=1"], ["Set-Cookie", "b=2"]];
        console.log(JSON.stringify(seen));
        return new Response(await request.text(), { status: 201, headers: cookies });""")
    request = {"url": "https://a.test/b?c", "method": "POST", "headers": {"X-A": "1"}, "body": "é"}
    result = await run(code, request=request, env={"MODE": "test"})
    assert result.stdout == '[true,"POST","https://a.test/b?c","1",{"MODE":"test"}]\n'
    headers = {"content-type": "text/plain;charset=UTF-8", "set-cookie": "a=1, b=2"}
    assert result.value == {"status": 201, "headers": headers, "body": "é"}


async def test_a_body_that_is_not_text_comes_in_base64_too(run):
    code = "module.exports = { fetch: () => new Response(new Uint8Array([97, 255])) }"
    result = await run(code, request=REQUEST)
    assert result.value["body"] == "a\ufffd"
    assert base64.b64decode(result.value["body_base64"]) == b"a\xff"


async def test_wait_until_keeps_the_job_alive(run):
    code = fetching("""
        const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
        ctx.waitUntil(pause().then(() => ctx.waitUntil(pause().then(() => console.log("late")))));
        return new Response(null, { status: 204 });""")
    result = await run(code, request=REQUEST)
    assert (result.status, result.stdout) == ("succeeded", "late\n")
    assert result.value == {"status": 204, "headers": {}, "body": ""}


async def test_a_rejection_in_wait_until_fails_the_job_but_keeps_the_value(run):
    code = fetching("ctx.waitUntil(Promise.reject(new Error('late'))); return new Response('a')")
    result = await run(code, request=REQUEST)
    assert (result.exit_code, result.value["body"]) == (1, "a")
    assert "Error: late" in result.stderr


async def test_a_fork_does_not_call_the_handler_again(client):
    code = """
        module.exports = () => new Promise((resolve) => {
          console.log("called");
          require("child_process").fork(__filename).on("exit", resolve);
        });"""
    result = await client.run(language="javascript", code=code, lane="heavy", input=None)
    assert (result.stdout, result.value) == ("called\n", 0)


@pytest.mark.parametrize("make", ["ln -s /etc/hostname", "mkfifo", "mkdir"])
async def test_only_a_regular_file_counts_as_the_value(client, make):
    code = f"require('child_process').execSync('{make} /.twolane-job/value.json'); process.exit()"
    result = await client.run(language="javascript", code=code, lane="heavy", input=None)
    assert (result.status, result.error.code) == ("failed", "no_value")


async def test_a_value_over_the_limit_fails_the_job(client):
    code = "module.exports = () => 'x'.repeat(64 << 20)"
    result = await client.run(language="javascript", code=code, lane="heavy", input=None)
    assert (result.status, result.error.code) == ("failed", "too_large")
