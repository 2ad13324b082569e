"""TypeScript, which behaves in both lanes as under Node with type transformation."""

import re

import pytest

pytestmark = pytest.mark.anyio


@pytest.fixture
def run(client, lane):
    async def run(code=None, language="typescript", **fields):
        return await client.run(language=language, code=code, lane=lane, **fields)

    return run


FILES = {
    "shapes.ts": "export interface Shape { n: number }\nconsole.log('shapes');",
    "kinds.mts": "export enum Kind { A = 1, B }",
    "old.cts": "enum E { X = 7 }\nexport = { x: E.X as number };",
    "plain.ts": "const n: number = 3; module.exports = n;",
    "noisy.ts": "console.log('noisy'); export const unused: number = 1;",
}

PROGRAMS = {
    "syntax that needs transforming": (
        """
        enum Colour { Red, Green = 5, Blue }
        const enum Mode { On = "on" }
        namespace Geometry { export const sides = 4; }
        abstract class Named { abstract name: string }
        class Box<T> extends Named {
          name = "box";
          declare hidden: string;
          constructor(private readonly item: T, public size = 2) { super(); }
        }
        console.log(Colour.Blue, Colour[5], Mode.On, Geometry.sides, new Box<string>("a"));
        """,
        "6 Green on 4 Box { item: 'a', size: 2, name: 'box' }\n",
    ),
    "commonjs": (
        "const n: number = require('./plain.ts');\n"
        "console.log(n, require('./old.cts').x, __filename, require.main === module)",
        "3 7 /workspace/main.ts true\n",
    ),
    "es module": (
        "import { Kind } from './kinds.mts'\nimport old from './old.cts'\n"
        "const k: Kind = await Kind.B; console.log(k, old.x, import.meta.filename)",
        "2 7 /workspace/main.ts\n",
    ),
    "only types are exchanged": (
        "import type { Shape } from './shapes.ts'; export type S = Shape;\n"
        "console.log(typeof require)",
        "function\n",
    ),
    "an empty export": ("console.log(typeof require); export {}", "undefined\n"),
    "unused imports still load, in order": (
        "import { type Shape } from './shapes.ts'\nimport { unused as u } from './noisy.ts'\n"
        "import type from './old.cts'; console.log('main')",
        "shapes\nnoisy\nmain\n",
    ),
    "an export of types still loads": ("export { type Shape } from './shapes.ts'", "shapes\n"),
    "import as require": (
        "import path = require('path'); import n = require('./plain.ts');\n"
        "console.log(path.sep, '/workspace/plain.ts' in require.cache)",
        "/ true\n",
    ),
    "imports that are only text": (
        "const r = /[`'{]/; // import {} from 'a'\n"
        "console.log(`${{ a: 1 }.a}\nimport {} from 'b'`, r.source, 1e-05, 1.05)",
        "1\nimport {} from 'b' [`'{] 0.00001 1.05\n",
    ),
    "nothing but types": ("type A = 1", ""),
}


@pytest.mark.parametrize("name", PROGRAMS)
async def test_a_program_behaves_as_under_node(run, name):
    code, stdout = PROGRAMS[name]
    result = await run(code, files=FILES)
    assert (result.error, result.stderr, result.stdout) == (None, "", stdout)


async def test_javascript_imports_typescript(run):
    code = "import { Kind } from './kinds.mts'; console.log(Kind[1])"
    result = await run(code, language="javascript", files=FILES)
    assert (result.stderr, result.stdout) == ("", "A\n")


async def test_the_package_decides_the_kind_of_module(run):
    files = {"package.json": '{"type": "module"}'}
    result = await run("console.log(typeof require as string)", files=files)
    assert (result.stderr, result.stdout) == ("", "undefined\n")


@pytest.mark.parametrize("export", ["export default", "export ="])
@pytest.mark.parametrize("inline", [True, False])
async def test_a_handler(run, export, inline):
    code = f"enum E {{ A = 2 }}\n{export} (n: number): number => n * E.A"
    program = {"code": code} if inline else {"file": "a.ts", "files": {"a.ts": code}}
    result = await run(**program, input=21)
    assert (result.stderr, result.value) == ("", 42)


FAILING = """\
// Comments, types and blank lines vanish, and the rest is laid out afresh.
interface Options {
  size: number;
  check(size: number): void;
}

enum Level { Low, High }
class Checker {
  constructor(
    private size: number,
  ) {}
  check(size: number): void {
    if (size < 0) throw new Error("wrong");
    if (size > this.size)
      throw new Error("wrong");
    if (size < 0) throw new Error("wrong");
  }
}
const checker = new Checker(Level.High); const options = { size: 1, name: 'a' };
checker.check(0);

checker.check(1);
[2].forEach((size: number) =>
  checker.check(size)
);
"""


@pytest.mark.parametrize("ending", ["", "export {}"])
async def test_an_error_points_at_the_line_as_written(run, ending):
    result = await run(FAILING + ending)
    assert result.exit_code == 1
    assert re.findall(r"main\.ts:(\d+):\d+", result.stderr) == ["15", "24", "23"]
    assert 'main.ts:15\n      throw new Error("wrong");\n' in result.stderr


async def test_an_error_in_an_imported_file_points_at_its_line(run):
    result = await run(
        "import './a.ts'", language="javascript", files={"a.ts": FAILING + "export {}"}
    )
    assert re.findall(r"a\.ts:(\d+):\d+", result.stderr) == ["15", "24", "23"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("\nlet a: = 1", "main.ts:2"),
        ("import { Shape } from './shapes.ts'; let a: Shape", "export named 'Shape'"),
        ("namespace N { export let n = 1 }\nconsole.log(++N.n)", "2\n"),
        ("console.log(2); //" + "x" * 600_000, "2\n"),
    ],
    ids=["syntax error", "type imported as a value", "variable in a namespace", "long"],
)
async def test_what_the_edge_cannot_transform_is_left_to_node(client, code, expected):
    result = await client.run(language="typescript", code=code, files=FILES)
    assert result.lane == "heavy"
    assert expected in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("code", "cpu_ms", "status"),
    [
        ("[" * 200_000, 5000, "unsupported"),
        ("type A = { a: [1] };" * 25_000, 10, "cpu_exceeded"),  # and nothing is left to run
    ],
    ids=["deep", "slow"],
)
async def test_transforming_is_bounded(client, code, cpu_ms, status):
    limits = {"cpu_ms": cpu_ms}
    result = await client.run(language="typescript", code=code, lane="edge", limits=limits)
    assert result.status == status
    after = await client.run(language="typescript", code="console.log(1 as 1)", lane="edge")
    assert after.stdout == "1\n"
