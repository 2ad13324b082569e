"""What a profile says of the container: its user, its runtime and its start script."""

import pytest

from router.lane import Setup
from tests.support.attempts import attempt_for
from twolane import Status

pytestmark = pytest.mark.anyio


@pytest.fixture
def run(lane, store):
    async def run(code, setup, **fields):
        attempt = await attempt_for(store, "shell", code, **fields)
        attempt.setup = setup
        return await lane.run(attempt), attempt.output

    return run


async def test_root_writes_anywhere_commits_and_stays_confined(run):
    code = """
        echo $(id -u) $HOME $(stat -c %u .); echo x > /etc/mark; echo more >> old
        mkdir theirs; echo x > theirs/file; chown -R 33 theirs; chmod 0 theirs/file theirs
        grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2
        cat /proc/1/environ || touch /.twolane/x || mknod disk b 8 0 || echo confined
    """
    outcome, output = await run(code, Setup(root=True), committed={"old": "x"})
    assert output.stdout == "0 /root 0\n00000000000000fb\n1\nconfined\n"
    assert sorted(outcome.changes) == ["old", "theirs", "theirs/file"]


async def test_a_runtime_is_chosen_by_name(run, client):
    outcome, _ = await run("true", Setup(runtime=client.info()["DefaultRuntime"]))
    assert outcome.status is Status.SUCCEEDED
    outcome, _ = await run("true", Setup(runtime="absent"))
    assert (outcome.status, outcome.error.code) == (Status.SETUP_FAILED, "unknown_runtime")
    assert "'absent'" in outcome.error.message


async def test_a_start_script_prepares_the_programs_world_in_silence(run):
    script = """set -e
        echo noise; echo noise >&2; cat; export FROM_START="$(id -u) $PWD $GIVEN"
        mkfifo /tmp/ask /tmp/answer
        (read word < /tmp/ask; head -c 1000000 /dev/zero; echo "$word!" > /tmp/answer) &
    """
    code = "echo $FROM_START; cat; echo hello > /tmp/ask; cat /tmp/answer"
    outcome, output = await run(code, Setup(start_script=script), env={"GIVEN": "g"}, stdin="in\n")
    assert (output.stdout, output.stderr) == ("1000 /workspace g\nin\nhello!\n", "")
    assert outcome.status is Status.SUCCEEDED


@pytest.mark.parametrize(
    ("ending", "cause"), [("exit 3", "exit code 3"), ("sleep 600", "longer than 1 s")]
)
async def test_a_start_script_that_fails_is_quoted(run, ending, cause):
    setup = Setup(start_script=f"touch file; seq 5000; echo broken >&2; {ending}")
    outcome, output = await run("echo ran", setup, budget={"timeout_s": 1})
    assert (outcome.status, outcome.error.code) == (Status.SETUP_FAILED, "start_script_failed")
    assert cause in outcome.error.message
    assert outcome.error.message.endswith("4999\n5000\nbroken")
    assert (output.stdout, outcome.changes) == ("", {})
