import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NO_TRACING = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


@pytest.mark.parametrize("framework", ["deepagents", "pydantic-ai", "openai-agents"])
def test_an_example_runs_and_its_tool_uses_the_edge(service, sync_client, framework):
    example = EXAMPLES / f"{framework.replace('-', '_')}_agent.py"
    env = service.env | NO_TRACING | {"NATS_URL": service.url}
    before = sync_client.sandboxes.list()
    assert "The sum is 12\n" in subprocess.check_output(
        [sys.executable, example], env=env, text=True
    )
    (commit,) = sync_client.workspace(f"{framework}-example").log("sum.txt")
    assert commit.lane == "edge"
    assert len(sync_client.sandboxes.list()) == len(before)


def test_the_client_and_the_command_line_load_no_framework():
    code = "import sys, twolane, twolane_app.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "twolane_app.cli.mcp" in loaded
    assert not loaded & {"mcp", "pydantic", "pydantic_ai", "agents", "deepagents"}


@pytest.mark.parametrize(
    ("package", "use", "extra"),
    [
        ("deepagents", "import twolane.adapters.deepagents", "deepagents"),
        ("pydantic_ai", "import twolane.adapters.pydantic_ai", "pydantic-ai"),
        ("agents", "import twolane.adapters.openai_agents", "openai-agents"),
        ("mcp", "from twolane_app.cli import main; sys.argv[1:] = ['mcp']; main()", "mcp"),
    ],
)
def test_a_missing_extra_is_named(package, use, extra):
    code = f"import sys; sys.modules[{package!r}] = None; {use}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"pip install 'twolane[{extra}]'" in done.stderr.splitlines()[-1]
