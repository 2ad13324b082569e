"""A job's code behaves as main.py, main.js or main.sh would."""

import pytest

from twolane import Status

pytestmark = pytest.mark.anyio

MAIN_FILES = {"python": "main.py", "javascript": "main.js", "shell": "main.sh"}

POOL = """
import multiprocessing, dataclasses
print("loading", __name__)
@dataclasses.dataclass
class Box:
    n: int
def square(box):
    return Box(box.n ** 2)
if __name__ == "__main__":
    with multiprocessing.get_context(METHOD).Pool(1) as pool:
        print(pool.map(square, [Box(2), Box(3)]))
"""

NEIGHBOURS = {
    "near.py": "VALUE = 1",
    "near.cjs": "exports.value = typeof require.cache;",
    "near.mjs": "export const value = 3;",
    "circle.mjs": "import { shared } from './main.js'; export const get = () => shared;",
    "circle.cjs": "exports.get = () => require('./main').shared;",
}

PROGRAMS = {
    "python names": (
        "python",
        "import sys, near\n"
        "print(__name__, __file__, __spec__, sys.argv, sys.path[0], near.VALUE, sys.executable)",
    ),
    "python traceback": ("python", "def f():\n    return 1 / 0\nf()"),
    "python caught traceback": (
        "python",
        "import traceback\ntry:\n    {}['k']\nexcept KeyError:\n    traceback.print_exc()",
    ),
    "python syntax error": ("python", "x = 1\ndef f(:\n    pass\n"),
    "python warning": ("python", "print(1 is 1)\nimport warnings\nwarnings.warn('careful')"),
    "python exit message": ("python", "raise SystemExit('no luck')"),
    "python interrupt": ("python", "raise KeyboardInterrupt"),
    "python source": ("python", "import inspect\ndef f():\n    pass\nprint(inspect.getsource(f))"),
    "python forkserver": ("python", POOL.replace("METHOD", "None")),
    "python spawn": ("python", POOL.replace("METHOD", "'spawn'")),
    "commonjs names": (
        "javascript",
        "console.log(__filename, __dirname, require.main === module, process.argv.slice(1));\n"
        "exports.shared = 4; console.log(require('./near.cjs'), require('./circle.cjs').get());\n"
        "import('./near.mjs').then(console.log)",
    ),
    "commonjs throw": ("javascript", "function f() {\n  throw new Error('no');\n}\nf();"),
    "commonjs missing": ("javascript", "require('absent')"),
    "commonjs syntax error": ("javascript", "let x = ;"),
    "commonjs worker": (
        "javascript",
        "const { Worker, isMainThread } = require('worker_threads');\n"
        "if (isMainThread) new Worker(__filename); else console.log('worker')",
    ),
    "commonjs fork": (
        "javascript",
        "if (process.send) console.log('child'); else require('child_process').fork(__filename)",
    ),
    "module names": (
        "javascript",
        "import near from './near.cjs'; import { get } from './circle.mjs';\n"
        "export const shared = await 5;\n"
        "console.log(import.meta.url, import.meta.main, process.argv.slice(1), near, get())",
    ),
    "module throw": ("javascript", "await 1;\nthrow new Error('no')"),
    "shell names": ("shell", 'echo "$0" "${BASH_SOURCE[0]}" "$#" "$2" "$PWD" "${OLDPWD-}" $LINENO'),
    "shell errors": ("shell", "#!/bin/bash\nabsent\nif then"),
    "shell signal": ("shell", "yes | head -1; echo ${PIPESTATUS[0]}; kill -TERM $$"),
}


@pytest.mark.parametrize(("language", "code"), PROGRAMS.values(), ids=PROGRAMS)
async def test_code_behaves_as_a_main_file(run, language, code):
    main, args = MAIN_FILES[language], ["-x", "two words"]
    outcome, output = await run(language, code, files=NEIGHBOURS, args=args)
    real, real_output = await run(language, file=main, files=NEIGHBOURS | {main: code}, args=args)
    assert real_output.stdout or real_output.stderr
    assert (output.stdout, output.stderr) == (real_output.stdout, real_output.stderr)
    assert (outcome.status, outcome.exit_code) == (real.status, real.exit_code)


async def test_a_missing_module_shows_no_launcher_frame(run):
    _, output = await run("javascript", "import 'absent'")
    assert "Cannot find package 'absent' imported from /workspace/main.js" in output.stderr
    assert "at resolve (/.twolane" not in output.stderr


async def test_package_json_makes_the_code_a_module(run):
    files = {"package.json": '{"type": "module"}'}
    _, output = await run("javascript", "console.log(typeof require)", files=files)
    assert output.stdout == "undefined\n"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; print(*os.listdir(), open('main.py').read())"),
        (
            "javascript",
            "const fs = require('fs');"
            "console.log(...fs.readdirSync('.'), fs.readFileSync(__filename, 'utf8'))",
        ),
        ("shell", "echo * $(cat main.sh)"),
    ],
)
async def test_long_code_runs_and_leaves_the_workspaces_main_file_alone(run, language, code):
    main = MAIN_FILES[language]
    outcome, output = await run(language, "\n" * 200_000 + code, committed={main: "theirs"})
    assert output.stdout == f"{main} theirs\n"
    assert (outcome.status, outcome.changes) == (Status.SUCCEEDED, {})


async def test_the_default_image_has_its_tools(run):
    code = (
        "python -V | cut -d. -f1,2; node -v | cut -d. -f1; whoami; touch ~/a /tmp/a;"
        "TZ=Asia/Tokyo date +%Z; for t in git curl pip npm; do $t --version >/dev/null; done"
    )
    outcome, output = await run("shell", f"set -e; {code}")
    assert (output.stdout, output.stderr) == ("Python 3.14\nv24\nuser\nJST\n", "")
    assert outcome.exit_code == 0


async def test_the_environment_is_the_jobs_and_the_images(run):
    code = "import os, sys; print(os.environ['A'], 'HOSTNAME' in os.environ, bool(sys.executable))"
    _, output = await run("python", code, env={"A": "é b", "PATH": "/nowhere"})
    assert output.stdout == "é b False True\n"


async def test_an_environment_that_no_process_can_take_is_explained(run):
    outcome, _ = await run("shell", "true", env={"A": "x" * 200_000})
    assert (outcome.status, outcome.error.code) == (Status.SETUP_FAILED, "cannot_start")
    assert "too long" in outcome.error.message


async def test_output_keeps_its_bytes_and_its_stream(run):
    outcome, output = await run("shell", r"printf 'a\377\0b'; printf tail >/dev/stderr; exit 3")
    assert output.streams == {"stdout": b"a\xff\0b", "stderr": b"tail"}
    assert (outcome.status, outcome.exit_code) == (Status.FAILED, 3)


@pytest.mark.parametrize("stdin", ["", "é" * 600_000], ids=["none", "long"])
async def test_stdin_reaches_its_end(run, stdin):
    _, output = await run("shell", "cat", stdin=stdin)
    assert output.stdout == stdin


async def test_stdin_need_not_be_read(run):
    outcome, _ = await run("shell", "exec <&-; true", stdin="x" * 600_000)
    assert outcome.status is Status.SUCCEEDED
