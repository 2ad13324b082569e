"""Programs that stay at the edge, and give exactly what the container gives."""

import tomllib
from pathlib import Path

import pytest

from tests.edge.python.container import ask_container

pytestmark = pytest.mark.anyio

HERE = Path(__file__).parent
CASES = {
    f"{path.stem}-{name}": case | {"files": {"main.py": case["code"], **case.get("files", {})}}
    for path in sorted(HERE.glob("agreeing/*.toml"))
    for name, case in tomllib.loads(path.read_text()).items()
}


@pytest.fixture(scope="module")
def in_container(cache_dir):
    return ask_container(cache_dir, HERE / "container_driver.py", CASES)


@pytest.mark.parametrize("name", CASES)
async def test_the_edge_agrees_with_the_container(name, run, in_container):
    case = CASES[name]
    outcome, output = await run(
        file="main.py", files=case["files"], stdin=case.get("stdin", ""), args=case.get("args", [])
    )
    assert outcome.need is None
    assert [output.stdout, output.stderr, outcome.exit_code] == in_container[name]
    assert outcome.exit_code == case.get("exit_code", 0), "the case itself is broken"
