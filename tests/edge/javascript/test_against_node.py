"""Every program in cases/ does at the edge what it does under Node, or moves if it says that.

A case begins "=== name", or "=== moves: name". In it, "--- path" begins a file and "--- stdin"
its input.
"""

import json
import re
import subprocess
from pathlib import Path

import pytest

from edge_runtime.javascript.surface import SURFACE, describe_node
from tests.support.attempts import attempt_for
from twolane import Status
from workspace.entry import Kind

pytestmark = pytest.mark.anyio

HERE = Path(__file__).parent


def sections(marker, text):
    first, *rest = re.split(rf"^{marker} (.*)\n", text, flags=re.MULTILINE)
    return first, dict(zip(rest[::2], rest[1::2], strict=True))


def read_cases():
    for path in sorted(HERE.glob("cases/*.txt")):
        for name, text in sections("===", path.read_text("utf-8"))[1].items():
            code, files = sections("---", text)
            stdin = files.pop("stdin", "")
            yield f"{path.stem}: {name}", {"code": code, "stdin": stdin, "files": files}


CASES = dict(read_cases())
STAYING = {name: case for name, case in CASES.items() if ": moves: " not in name}


@pytest.fixture(scope="module")
def under_node(default_image):
    command = ["docker", "run", "--rm", "-i", "--network", "none", default_image, "python", "-c"]
    command.append((HERE / "node_runner.py").read_text())
    return json.loads(subprocess.check_output(command, input=json.dumps(STAYING).encode()))


def as_a_file(case):
    committed = {**case["files"], "main.js": case["code"]}
    arguments = ["first", "--second"]
    return {"file": "main.js", "committed": committed, "stdin": case["stdin"], "args": arguments}


async def files_after(snapshot, changes):
    entries = dict(snapshot.walk())
    for path, entry in changes.items():
        if entry is None or entry.kind is not Kind.DIRECTORY:
            entries = {old: kept for old, kept in entries.items() if not old.startswith(f"{path}/")}
        entries[path] = entry
    return {
        path: (await snapshot.contents.read(entry.content)).hex()
        for path, entry in entries.items()
        if entry and entry.kind is Kind.FILE
    }


@pytest.mark.parametrize("name", STAYING)
async def test_it_does_what_node_does(name, lane, store, under_node):
    attempt = await attempt_for(store, "javascript", **as_a_file(CASES[name]))
    outcome, output, expected = await lane.run(attempt), attempt.output, under_node[name]

    assert outcome.need is None, output.stdout[-500:]
    assert output.stdout == expected["stdout"], output.stderr
    assert outcome.exit_code == expected["exit_code"], output.stderr
    assert await files_after(attempt.snapshot, outcome.changes) == expected["files"]
    if outcome.exit_code == 0:  # a crash's report differs in its frames
        assert output.stderr == expected["stderr"]


@pytest.mark.parametrize("name", [name for name in CASES if name not in STAYING])
async def test_it_moves(name, run):
    outcome, output = await run(**as_a_file(CASES[name]))
    assert outcome.status is Status.UNSUPPORTED, output.stdout + output.stderr
    assert "interpreter cannot" not in outcome.need  # that would be a crash, not a decision


def public_names(surface):
    members = {(owner, name) for owner, names in surface["members"].items() for name in names}
    modules = {("module", name) for name in surface["modules"]}
    return {f"{owner} {name}" for owner, name in members | modules if not name.startswith("_")}


def test_the_description_of_node_covers_all_that_it_has(default_image):
    # What is described but absent only moves a job. What is present but undescribed would be
    # `undefined` at the edge.
    uncovered = public_names(describe_node()) - public_names(json.loads(SURFACE.read_text()))
    assert not uncovered, "Run `python -m edge_runtime.javascript.surface`."
