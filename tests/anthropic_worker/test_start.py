import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import docker
import pytest
from anthropic import AsyncAnthropic

import twolane
from tests.anthropic_worker import custom_tools
from tests.support.images import build, private_base
from tests.support.managed_agents import ENVIRONMENT_ID, ENVIRONMENT_KEY
from tests.support.service import Service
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_image_without_python_is_refused(start_worker, tmp_path):
    removal = "RUN for each in $(which -a python3); do rm -f $each; done"
    with closing(docker.from_env()) as engine, private_base(engine) as base, Service(tmp_path):
        build(engine, f"FROM {base}\nUSER root\n{removal}", tag=f"{base}-bare")
        own = {"TWOLANE_HOME": str(tmp_path)}  # its spare containers would keep the image in use
        worker = start_worker("--image", f"{base}-bare", env=own, stderr=subprocess.PIPE)
        assert "Python 3.9 or later" in worker.communicate(timeout=200)[1]


def test_the_command_names_the_missing_extra(start_worker):
    program = (
        "import sys; sys.modules['anthropic'] = None; from twolane_app.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "anthropic-worker"]
    complaint = start_worker(program=command, stderr=subprocess.PIPE).communicate()[1]
    assert "twolane[anthropic]" in complaint
    assert "Traceback" not in complaint
