import subprocess
import sys
from pathlib import Path

import twolane
from tests.support.npm import run_with_packages

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_an_agent_that_is_killed_finishes_with_no_job_lost_or_run_twice(service, name, tmp_path):
    command = [sys.executable, EXAMPLES / "fan_out.py", name]
    options = {"env": service.env, "cwd": tmp_path, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as agent:
        before = [agent.stdout.readline() for _ in range(10)]
        agent.kill()
    *after, total = subprocess.check_output(command, **options).splitlines()

    assert all(line.split()[1] == "succeeded" for line in before + after)
    assert 0 < len(after) <= 91
    assert total == f"sum: {sum(n * n for n in range(100))}"
    with twolane.connect_sync(service.url) as client:
        files = client.workspace(name)
        assert {files.read(f"{n}.log") for n in range(100)} == {b"ran\n"}


def test_a_bare_client_in_javascript_is_a_member(service):
    env = service.env | {"NATS_URL": service.url}
    printed = run_with_packages(EXAMPLES / "consume.mjs", ["@nats-io/transport-node@3"], env)
    assert printed == "greeting hello\n"
    with twolane.connect_sync(service.url) as client:
        (group,) = (each for each in client.groups.list() if each.name == "greetings")
    assert group.unacknowledged == 0
