import base64

import anyio
import pytest

import twolane

pytestmark = pytest.mark.anyio

ENDLESS = {
    "python": "print('begun')\nwhile True: pass",
    "javascript": "console.log('begun'); while (true) {}",
    "shell": "spin() { while :; do sleep 1; done; echo no; }; echo begun; spin; echo no",
}
SET = {"python": "kept = 7", "javascript": "const kept = 7", "shell": "declare kept=7"}
GET = {"python": "print(kept)", "javascript": "console.log(kept)", "shell": "echo $kept"}


@pytest.fixture(scope="module")
async def shared(service):
    async with twolane.connect(service.url) as client:
        limits = {"memory_mb": 512}
        async with await client.sandboxes.create(env={"BOTH": "outer"}, limits=limits) as sandbox:
            yield sandbox


async def interrupted_once_begun(sandbox, code, **options):
    with anyio.CancelScope() as scope:
        await sandbox.run_code(code, on_output=lambda *_: scope.cancel(), **options)
    assert scope.cancelled_caught


@pytest.mark.parametrize(
    ("language", "cells", "text"),
    [
        ("python", ["x = 20", "def f(): return x + 1", "x *= 2; f()"], "41"),
        ("python", ["import asyncio", "await asyncio.sleep(0, 'late')"], "'late'"),
        ("python", ["import asyncio", "asyncio.run(asyncio.sleep(0, 3))"], "3"),
        ("python", ["lines = !echo a; echo b", "%time list(lines)"], "['a', 'b']"),
        ("python", ["import os", "os.getcwd()"], "'/home/user'"),
        ("python", ["1;"], None),
        (
            "python",
            ["from multiprocessing import Pool\ndef g(n): return -n", "Pool(1).map(g, [4])"],
            "[-4]",
        ),
        ("javascript", ["const a = 1; let b = 2; function f() { return a + b }", "f()"], "3"),
        ("javascript", ["const a = 1; class A {}", "const a = await 5; class A {}; a"], "5"),
        ("javascript", ["import p, { sep as s } from 'node:path'", "p.sep + s"], "'//'"),
        ("javascript", ["import * as os from 'os'\nexport const e = os.EOL", "e"], r"'\n'"),
        ("javascript", ["(await import('path')).sep + require('path').sep"], "'//'"),
        ("javascript", ["`\nimport x from 'y'; import(z)`.length"], "29"),
        ("javascript", ["({ import(n) { return n } }).import(2)"], "2"),
        ("javascript", ["Promise.resolve(10n)"], "10n"),
        ("typescript", ["enum E { A = 4 }\ninterface I { e: E }", "({ e: E.A } as I).e"], "4"),
    ],
)
async def test_the_last_expression_is_the_value(shared, language, cells, text):
    results = [await shared.run_code(each, language=language) for each in cells]
    assert [each.error for each in results] == [None] * len(cells)
    assert results[-1].text == text


@pytest.mark.parametrize(
    ("language", "code", "name", "value"),
    [
        ("python", "raise KeyError('é\\n')", "KeyError", r"'é\n'"),
        ("python", "missing", "NameError", "name 'missing' is not defined"),
        ("python", "import sys; sys.exit(3)", "SystemExit", "3"),
        ("python", "input()", "EOFError", "EOF when reading a line"),
        ("python", "class B:\n def __repr__(self): raise OSError('x')\nB()", "OSError", "x"),
        ("javascript", "await 1; throw new RangeError('far')", "RangeError", "far"),
        ("javascript", "throw 'bare'", "Error", "bare"),
        ("javascript", "1 +", "SyntaxError", "Unexpected end of input"),
        ("typescript", "1 +", "SyntaxError", "Expression expected"),
        ("shell", "(exit 9)", "ExitStatus", "9"),
        ("shell", "echo 'open", "ExitStatus", "2"),
        ("shell", "cat; read line", "ExitStatus", "1"),
    ],
)
async def test_an_error_is_reported_and_the_state_kept(shared, language, code, name, value):
    family = language.replace("typescript", "javascript")
    await shared.run_code(SET[family], language=language)
    error = (await shared.run_code(code, language=language)).error
    assert (error.name, error.value) == (name, value)
    assert ".twolane" not in error.traceback
    assert (await shared.run_code(GET[family], language=language)).stdout == "7\n"


async def test_output_of_every_origin_comes_in_order(shared):
    code = """
        import ctypes, os, sys
        print(1)
        print(2, file=sys.stderr)
        print(3, end="")
        !echo 4
        ctypes.CDLL(None).puts(b"5")
        os.system("echo 6");
    """
    seen = []
    result = await shared.run_code(code, on_output=lambda *piece: seen.append(piece))
    assert seen[:2] == [("stdout", b"1\n"), ("stderr", b"2\n")]
    assert (result.stdout, result.stderr) == ("1\n34\n5\n6\n", "2\n")


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", "print('x' * 3_000_000)"), ("javascript", "console.log('x'.repeat(3e6))")],
)
async def test_a_call_ends_after_all_its_output(shared, language, code):
    assert len((await shared.run_code(code, language=language)).stdout) == 3_000_001


async def test_displays_are_by_media_type_and_bounded(shared):
    result = await shared.run_code("""
        display({"image/png": b"bytes"}, raw=True)
        display({"text/plain": "small", "text/html": "x" * (9 << 20)}, raw=True)
        {"n": [1, float("nan")]}
    """)
    assert [(each.formats, each.is_value) for each in result.displays] == [
        ({"image/png": "Ynl0ZXM="}, False),
        ({"text/plain": "small"}, False),
        ({"text/plain": "{'n': [1, nan]}", "application/json": {"n": [1, None]}}, True),
    ]
    assert "text/html is left out" in result.stderr


async def test_python_imports_the_users_modules_and_leaves_nothing_of_its_own(client):
    async with await client.sandboxes.create() as sandbox:
        await sandbox.run("echo 'n = 5' > mine.py; echo 'raise OSError' > colorsys.py")
        assert (await sandbox.run_code("import colorsys, mine; mine.n")).text == "5"
        assert (await sandbox.run("ls -A")).stdout == "colorsys.py\nmine.py\n"
        code = """
            !mkdir -p "$(python -m site --user-site)"
            !echo 'n = 6' > "$(python -m site --user-site)/installed.py"
            import installed; installed.n
        """
        assert (await sandbox.run_code(code)).text == "6"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "!echo $$BOTH/$$ONE"),
        ("javascript", "console.log(`${process.env.BOTH}/${process.env.ONE ?? ''}`)"),
        ("shell", "sh -c 'echo $BOTH/$ONE'"),
    ],
)
async def test_variables_hold_for_one_call(shared, language, code):
    env = {"BOTH": "inner", "ONE": "it's $(x)"}
    assert (await shared.run_code(code, language=language, env=env)).stdout == "inner/it's $(x)\n"
    assert (await shared.run_code(code, language=language)).stdout == "outer/\n"


@pytest.mark.parametrize("language", ENDLESS)
async def test_an_interrupt_keeps_the_state(shared, language):
    await shared.run_code(SET[language], language=language)
    result = await shared.run_code(ENDLESS[language], language=language, timeout_s=0.3)
    assert (result.error.name, "no" in result.stdout) == ("TimeoutError", False)
    await interrupted_once_begun(shared, ENDLESS[language], language=language)
    result = await shared.run_code(GET[language], language=language)
    assert (result.stdout, result.stderr) == ("7\n", "")


async def test_an_interrupted_await_does_not_go_on_later(shared):
    await shared.run_code("import asyncio; gate = asyncio.Event(); passed = False")
    await interrupted_once_begun(shared, "print(); await gate.wait(); passed = True")
    assert (await shared.run_code("gate.set(); await asyncio.sleep(0); passed")).text == "False"


@pytest.mark.parametrize(
    ("code", "timeout_s", "name", "said"),
    [
        ("import os; os._exit(4)", None, "StateLost", "status 4"),
        ("hog = b'x' * (2 << 30)", None, "StateLost", "memory"),
        (
            "import signal; signal.signal(2, signal.SIG_IGN); signal.pause()",
            1,
            "TimeoutError",
            "killed",
        ),
    ],
)
async def test_a_context_that_dies_starts_afresh(shared, code, timeout_s, name, said):
    await shared.run_code(SET["python"])
    error = (await shared.run_code(code, timeout_s=timeout_s)).error
    assert (error.name, said in error.value, "state was lost" in error.value) == (name, True, True)
    assert (await shared.run_code(GET["python"])).error.name == "NameError"


async def test_a_death_between_calls_is_told_by_the_next(shared):
    pid = int((await shared.run_code("echo $$", language="shell")).stdout)
    await shared.run(f"kill {pid}; while kill -0 {pid}; do :; done")
    result = await shared.run_code("echo new", language="shell")
    assert (result.stdout, result.error, "state was lost" in result.stderr) == ("new\n", None, True)


async def test_the_shell_lasts_until_it_exits(shared):
    async def run(code):
        result = await shared.run_code(code, language="shell")
        return result.stdout, result.error and result.error.value

    assert await run("cd /tmp; v=1; read() { echo $v $PWD; }; sleep 600 &") == ("", None)
    assert await run("read; cat <<END\n$v\nEND\nbreak") == ("1 /tmp\n1\n", None)
    assert await run("set -e; false; echo no") == ("", "1")
    assert await run("echo [$v] $PWD; exit 5") == ("[] /home/user\n", "5")
    assert await run("exit") == ("", None)


async def test_output_between_calls_neither_blocks_nor_piles_up(shared):
    code = "{ until [ -e /tmp/go ]; do sleep .01; done; seq 500000; touch /tmp/written; } &"
    await shared.run_code(code, language="shell")
    await shared.run("touch /tmp/go; until [ -e /tmp/written ]; do sleep .01; done")
    late = (await shared.run_code(":", language="shell")).stdout
    assert (late.endswith("\n500000\n"), len(late) <= 128 << 10) == (True, True)


async def test_contexts_are_apart_and_run_at_once(shared):
    context = await shared.create_context("shell", cwd="/tmp")
    assert (await shared.contexts())[-1] == context
    await shared.run_code("mkfifo /tmp/meeting; where=first", language="shell")
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: shared.run_code("echo met > /tmp/meeting", language="shell"))
        result = await shared.run_code("cat meeting; echo [$where]; where=2", context=context.id)
    assert result.stdout == "met\n[]\n"
    await shared.restart_context(context.id)
    result = await shared.run_code("echo [$where] $PWD", context=context.id)
    assert (result.stdout, result.stderr) == ("[] /tmp\n", "")
    await shared.remove_context(context.id)
    assert context not in await shared.contexts()


async def test_calls_to_one_context_queue(shared):
    await shared.run_code("import time; total = 0")
    async with anyio.create_task_group() as group:
        for _ in range(5):
            group.start_soon(shared.run_code, "seen = total; time.sleep(.02); total = seen + 1")
    assert (await shared.run_code("total")).text == "5"


async def test_a_restart_ends_the_running_code(shared):
    begun = anyio.Event()

    async def restart():
        await begun.wait()
        await shared.restart_context("shell")

    async with anyio.create_task_group() as group:
        group.start_soon(restart)
        result = await shared.run_code(
            ENDLESS["shell"], language="shell", on_output=lambda *_: begun.set()
        )
    assert (result.error.name, "restarted" in result.error.value) == ("StateLost", True)


@pytest.mark.parametrize(
    ("ask", "code"),
    [
        (lambda box: box.run_code("1", context="none"), "unknown_context"),
        (lambda box: box.restart_context("none"), "unknown_context"),
        (lambda box: box.remove_context("none"), "unknown_context"),
        (lambda box: box.run_code("1", context="python", language="python"), "invalid_request"),
        (lambda box: box.run_code(":", language="shell", env={"a;b": ""}), "invalid_request"),
        (lambda box: box.run_code("a\0b", language="shell"), "invalid_request"),
        (lambda box: box.create_context(cwd="nowhere"), "invalid_cwd"),
    ],
)
async def test_a_bad_request_is_refused(shared, ask, code):
    with pytest.raises(twolane.RequestError) as caught:
        await ask(shared)
    assert caught.value.code == code


async def test_contexts_are_bounded(shared):
    made = [await shared.create_context() for _ in range(32)]
    with pytest.raises(twolane.RequestError, match="32 contexts"):
        await shared.create_context()
    for each in made:
        await shared.remove_context(each.id)


async def test_the_state_outlasts_a_pause(shared):
    await shared.run_code(SET["python"])
    await shared.pause()
    await shared.resume()
    assert (await shared.run_code(GET["python"])).stdout == "7\n"


@pytest.mark.slow
async def test_the_code_interpreter_profile_shows_figures_tables_and_images(service, client):
    assert service.cli("setup", "--profile", "code-interpreter").returncode == 0
    async with await client.sandboxes.create(profile="code-interpreter") as sandbox:

        async def formats(code):
            result = await sandbox.run_code(code)
            assert (result.error, result.stderr) == (None, "")
            return [each.formats for each in result.displays]

        shown, left_open = await formats("""
            import matplotlib.pyplot as plt
            plt.plot([1, 2], [3, 4]); plt.title("Rise"); plt.show()
            plt.bar(["a", "b"], [1, 2]);
        """)
        assert base64.b64decode(shown["image/png"]).startswith(b"\x89PNG")
        assert shown["e2b/chart"]["title"] == "Rise"
        assert shown["e2b/chart"]["elements"][0]["points"] == [[1, 3], [2, 4]]
        assert left_open["e2b/chart"]["type"] == "bar"
        assert len(await formats("%matplotlib inline\nplt.plot([1]);")) == 1

        (table,) = await formats("""
            import pandas as pd
            pd.DataFrame({"n": [1.5, None], 2: pd.to_datetime(["2020-01-02", None])})
        """)
        assert table["e2b/data"] == {"n": [1.5, None], "2": ["2020-01-02T00:00:00", None]}
        assert "<table" in table["text/html"]

        images = await formats("""
            from PIL import Image
            image = Image.new("RGB", (2, 2))
            image.show(); image.save("/tmp/image.png"); image
        """)
        assert ["image/png" in each for each in images] == [True] * 3
        assert (await sandbox.run("ls -A")).stdout == ""
