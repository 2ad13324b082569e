"""A Python program's `handler` is called with the job's input, alike in both lanes."""

import pytest

from twolane import Status

pytestmark = pytest.mark.anyio

ECHO = "def handler(given): return given"


@pytest.fixture
def call(client, lane):
    async def call(code=None, given=None, **fields):
        return await client.run(language="python", code=code, input=given, lane=lane, **fields)

    return call


@pytest.mark.parametrize("given", [None, 0, "é😀", {"a": [1.5, True, 2**62]}])
async def test_the_value_is_what_the_handler_returns(call, given):
    result = await call("def handler(given): return given, {1: None}", given)
    assert (result.status, result.value) == (Status.SUCCEEDED, [given, {"1": None}])


async def test_the_handler_may_be_async(call):
    code = "import asyncio\nasync def handler(n): return await asyncio.sleep(0.01, n + 1)"
    assert (await call(code, 1)).value == 2


async def test_the_handler_runs_after_the_top_level_and_before_exit_functions(call):
    code = """
import atexit
atexit.register(print, "exit")
def handler(given): print("handler")
if __name__ == "__main__": print("main")
"""
    result = await call(code)
    assert (result.status, result.stdout) == (Status.SUCCEEDED, "main\nhandler\nexit\n")


async def test_a_file_s_handler(call):
    code = """
import os, sys, beside, json
def handler(given):
    return [__file__, sys.argv, sys.path[0], os.getenv("TWOLANE_PROGRAM"), json.own, given]
"""
    files = {"app/run.py": code, "app/beside.py": "", "app/json.py": "own = True"}
    result = await call(given=1, file="app/run.py", files=files, args=["-x"])
    path = "/workspace/app"
    assert result.value == [f"{path}/run.py", ["app/run.py", "-x"], path, None, True, 1]


async def test_a_large_input_and_value(call):
    text = "é" * 2_000_000
    assert (await call(ECHO, text)).value == text


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_traceback_has_only_the_program_s_frames(call, kind):
    result = await call(f"{kind} handler(given):\n    raise KeyError(given)", "k")
    assert (result.status, result.exit_code) == (Status.FAILED, 1)
    assert result.stderr == (
        "Traceback (most recent call last):\n"
        '  File "/workspace/main.py", line 2, in handler\n'
        "    raise KeyError(given)\n"
        "KeyError: 'k'\n"
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("handler = 1", "must define `handler(input)`"),
        ("def handler(): pass", "takes 0 positional arguments but 1 was given"),
        ("def handler(_): return float('nan')", "is not JSON: Out of range float"),
        ("def handler(_): return {1}", "is not JSON: Object of type set"),
        ("def handler(_): return '\\ud800'", "is not JSON"),
        ("def handler(_): print('called')\n1 / 0", "ZeroDivisionError"),
    ],
)
async def test_a_failure_is_explained(call, code, message):
    result = await call(code)
    assert (result.status, result.exit_code, result.stdout) == (Status.FAILED, 1, "")
    assert message in result.stderr
    assert "launcher" not in result.stderr


@pytest.mark.parametrize("code", [f"{ECHO}\nraise SystemExit", "def handler(_): raise SystemExit"])
async def test_exiting_before_the_handler_returns_is_a_failure(call, code):
    result = await call(code)
    assert (result.status, result.value) == (Status.FAILED, None)


async def test_without_an_input_the_handler_is_not_called(client, lane):
    result = await client.run(language="python", code="def handler(_): print(1)", lane=lane)
    assert (result.status, result.stdout) == (Status.SUCCEEDED, "")
