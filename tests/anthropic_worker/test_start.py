import re
import subprocess
import sys
from pathlib import Path

import pytest
from anthropic import AsyncAnthropic

import twolane
from tests.anthropic_worker import custom_tools
from tests.support.managed_agents import ENVIRONMENT_ID, ENVIRONMENT_KEY
from twolane.adapters.anthropic import run_worker

PAGE = Path(__file__).parents[2] / "docs/anthropic-worker.md"


def test_the_docs_example_runs(bare_api, start_worker):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    start_worker(program=[sys.executable, "-c", example])
    agent = bare_api.session()
    agent.call("write", file_path="a.txt", content="one two three")
    assert agent.call("count_words", kind="agent.custom_tool_use", path="a.txt").text == "3"
    agent.terminate()
    agent.wait_until_let_go()


@pytest.mark.parametrize(
    ("arguments", "key", "said"),
    [([], "wrong", "Check the environment's id and key"), (["--tool", "no:such"], "k", "no:such")],
)
def test_the_command_says_why_it_cannot_serve(start_worker, arguments, key, said):
    env = {"ANTHROPIC_ENVIRONMENT_KEY": key}
    worker = start_worker(*arguments, env=env, stderr=subprocess.PIPE)
    _, complaint = worker.communicate()
    assert said in complaint
    assert "Traceback" not in complaint
    assert worker.returncode == 2


@pytest.fixture(scope="module")
def stored_key(service):
    assert service.cli("secrets", "set", "THE_KEY", input=ENVIRONMENT_KEY).returncode == 0


@pytest.mark.anyio
@pytest.mark.usefixtures("stored_key")
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"environment_key": " "}, "Set ANTHROPIC_ENVIRONMENT_KEY"),
        ({"max_sessions": 0}, "at least one session"),
        ({"tools": ["add"]}, "is not a tool"),
        ({"tools": [custom_tools.bash]}, "already a tool named bash"),
        ({"sandbox": {"workspace": "w"}}, "and not workspace"),
        ({"sandbox": {"env": {"K": ENVIRONMENT_KEY}}}, "would hold the environment key"),
        ({"sandbox": {"secrets": ["THE_KEY"]}}, "would hold the environment key"),
    ],
)
async def test_bad_options_are_refused_before_work_is_claimed(service, bare_api, options, said):
    agent = bare_api.session()
    agent.queue()
    options = {"environment_id": ENVIRONMENT_ID, "environment_key": ENVIRONMENT_KEY} | options
    async with (
        twolane.connect(service.url) as client,
        AsyncAnthropic(base_url=bare_api.url, auth_token=ENVIRONMENT_KEY) as api,
    ):
        with pytest.raises(twolane.RequestError, match=said):
            await run_worker(client, anthropic=api, **options)
    assert agent.work.state == "queued"
