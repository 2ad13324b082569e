import base64

import pytest

from tests.support.managed_agents import ENVIRONMENT_KEY

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def test_bash_runs_in_a_sandbox_and_keeps_its_shell(agent, client):
    (sandbox,) = agent.bash("mkdir sub && cd sub && kept=yes; echo $TWOLANE_SANDBOX_ID").split()
    assert client.sandboxes.get(sandbox).info().labels["anthropic_session"] == agent.id
    agent.bash("find /tmp -mindepth 1 -delete || true")
    assert agent.bash("echo $kept $PWD") == "yes /workspace/sub"
    assert agent.call("bash", restart=True).text == "bash session restarted"
    assert agent.bash("echo ${kept-gone} $PWD") == "gone /workspace"


def test_a_failed_command_is_an_error_and_the_shell_goes_on(agent):
    result = agent.call("bash", command="echo out; echo err >&2; false")
    assert (result.failed, result.text.split()) == (True, ["err", "out"])
    assert agent.call("bash", command="echo 'unclosed").failed
    assert agent.bash("cat; cat <<END\né $((6 * 7))\nEND") == "é 42"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"command": "sleep 100", "timeout_ms": 100}, "timed out"),
        ({"command": "exit 3"}, "ended"),
        ({"command": "find /mnt -mindepth 1 -delete"}, "ended"),
    ],
)
def test_a_shell_that_has_ended_must_be_restarted(agent, call, said):
    result = agent.call("bash", **call)
    assert result.failed
    assert said in result.text
    assert "did not run" in agent.call("bash", command="true").text
    assert agent.bash("echo again", restart=True) == "again"


def test_long_output_is_cut_and_the_rest_can_be_read(agent):
    text = agent.bash("seq 100000")
    assert len(text) < 30_300
    path = text.partition("All of it is in ")[2].split()[0]
    assert agent.call("read", file_path=path, view_range=[99999, 100000]).text == "99999\n100000"


def test_write_edit_and_read(agent, client):
    assert not agent.call("write", file_path="new/a.txt", content="one\ntwo\ntwo\n").failed
    change = {"file_path": "/workspace/new/a.txt", "old_string": "two", "new_string": "é"}
    assert "appears 2 times" in agent.call("edit", **change).text
    assert not agent.call("edit", **change, replace_all=True).failed
    assert "not found" in agent.call("edit", **change).text
    assert agent.call("read", file_path="new/a.txt").text == "one\né\né\n"
    assert agent.call("read", file_path="new/a.txt", view_range=[1, 2]).text == "one\né"
    assert client.workspace(f"anthropic-{agent.id}").read("new/a.txt").decode() == "one\né\né\n"


def test_an_image_is_read_as_an_image(agent):
    encoded = base64.b64encode(PNG).decode()
    agent.bash(f"echo {encoded} | base64 -d > plot.png")
    source = {"type": "base64", "media_type": "image/png", "data": encoded}
    assert agent.call("read", file_path="plot.png").blocks == [{"type": "image", "source": source}]


def test_glob_and_grep(agent):
    agent.bash(
        "mkdir -p s/d; echo needle > s/d/new.py; echo hay > s/old.py; touch -d 2020-01-01 s/old.py"
    )
    found = agent.call("glob", pattern="**/*.py", path="s").text
    assert found.split() == ["/workspace/s/d/new.py", "/workspace/s/old.py"]
    assert agent.call("grep", pattern="ne+dle", path="s").text == "/workspace/s/d/new.py:1:needle"
    assert agent.call("grep", pattern="absent", path="s").text == "no matches"


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("bash", {}, "command is required"),
        ("read", {}, "file_path"),
        ("read", {"file_path": "absent"}, "No such file"),
        ("read", {"file_path": "."}, "a directory"),
        ("read", {"file_path": __file__}, "outside the folders"),
        ("write", {"file_path": "../x", "content": ""}, "outside the folders"),
        ("glob", {"pattern": "../*"}, "must be relative"),
        ("grep", {"pattern": "("}, "regex"),
    ],
)
def test_a_bad_call_is_told_why(agent, tool, arguments, said):
    result = agent.call(tool, **arguments)
    assert result.failed
    assert said in result.text


def test_an_edit_needs_something_to_replace(agent):
    agent.call("write", file_path="e.txt", content="ab")
    result = agent.call("edit", file_path="e.txt", old_string="", new_string="-", replace_all=True)
    assert (result.failed, agent.call("read", file_path="e.txt").text) == (True, "ab")


def test_no_credential_is_in_the_sandbox(agent):
    seen = agent.bash("cat /proc/[0-9]*/{environ,cmdline} 2>/dev/null | tr '\\0' '\\n' | sort -u")
    assert "TWOLANE_SANDBOX_ID=" in seen
    assert "Cut here" not in seen
    for secret in (ENVIRONMENT_KEY, agent.work.token, "ANTHROPIC"):
        assert secret not in seen


def test_custom_tools(agent):
    assert agent.call("add", kind="agent.custom_tool_use", a=2, b=3).text == "5"
    agent.bash("printf inside > /tmp/mark")
    peeked = agent.call("peek", kind="agent.custom_tool_use", path="/tmp/mark")
    assert peeked.text == f"{agent.id} inside"
