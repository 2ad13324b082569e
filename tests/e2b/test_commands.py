import pytest
from e2b import (
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    SandboxException,
    TimeoutException,
)

from tests.support.service import eventually


def test_a_command_runs_as_user_in_its_home(sandbox):
    assert sandbox.commands.run("whoami; pwd; echo ~").stdout == "user\n/home/user\n/home/user\n"
    assert sandbox.commands.run("pwd; echo $A", cwd="/tmp", envs={"A": "é"}).stdout == "/tmp\né\n"


def test_output_is_streamed_and_a_failure_is_raised(sandbox):
    out, err = [], []
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run(
            "echo a; echo b >&2; exit 3", on_stdout=out.append, on_stderr=err.append
        )
    assert (out, err, failure.value.exit_code) == (["a\n"], ["b\n"], 3)
    assert failure.value.error == "exit status 3"


def test_long_output_arrives_whole(sandbox):
    assert sandbox.commands.run("seq 300000").stdout.split() == [str(n + 1) for n in range(300000)]


def test_what_cannot_start_says_why(sandbox):
    with pytest.raises(InvalidArgumentException, match="/nowhere"):
        sandbox.commands.run("true", cwd="/nowhere")
    with pytest.raises(SandboxException, match="root"):
        sandbox.commands.run("true", user="root")
    with pytest.raises(AuthenticationException, match="nobody"):
        sandbox.commands.run("true", user="nobody")


def test_root_needs_a_profile_that_allows_it(create):
    rooted = create("rooted")
    assert rooted.commands.run("whoami", user="root").stdout == "root\n"
    assert rooted.commands.run("whoami").stdout == "user\n"
    rooted.files.write("/etc/mine", "x", user="root")
    assert rooted.files.get_info("/etc/mine").owner == "root"


def test_a_command_is_killed_at_its_timeout(sandbox):
    handle = sandbox.commands.run("sleep 60", background=True, timeout=0.5)
    with pytest.raises(TimeoutException):
        handle.wait()
    eventually(lambda: handle.pid not in [each.pid for each in sandbox.commands.list()])


def test_a_background_command_is_listed_and_killed(sandbox):
    handle = sandbox.commands.run("sleep 60", background=True, envs={"A": "1"})
    (listed,) = (each for each in sandbox.commands.list() if each.pid == handle.pid)
    assert (listed.cmd, listed.args[-1], listed.envs) == ("/bin/bash", "sleep 60", {"A": "1"})
    assert handle.kill()
    with pytest.raises(CommandExitException) as failure:
        handle.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    assert not sandbox.commands.kill(handle.pid)
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(handle.pid)


def test_a_command_outlives_its_stream_and_takes_input(sandbox):
    first = sandbox.commands.run("cat", background=True, stdin=True)
    first.disconnect()
    again = sandbox.commands.connect(first.pid)
    sandbox.commands.send_stdin(first.pid, "a")
    sandbox.commands.stream_input(first.pid, ["b", b"c"])
    again.close_stdin()
    assert again.wait().stdout == "abc"


def test_stdin_is_closed_unless_asked_for(sandbox):
    assert sandbox.commands.run("cat").stdout == ""
    handle = sandbox.commands.run("sleep 60", background=True)
    with pytest.raises(SandboxException, match="stdin"):
        handle.send_stdin("a")
    handle.kill()


def test_a_terminal_is_resized_and_joined(sandbox):
    first = sandbox.pty.create(PtySize(rows=24, cols=80), envs={"A": "seven"})
    first.disconnect()
    again, screen = sandbox.pty.connect(first.pid), bytearray()
    sandbox.pty.resize(first.pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(first.pid, b"stty size\n")
    sandbox.pty.stream_input(first.pid, [b"echo $A\n", b"exit\n"])
    again.wait(on_pty=screen.extend)
    assert b"30 100" in screen
    assert b"seven" in screen


def test_a_terminal_is_killed(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    assert sandbox.pty.kill(terminal.pid)
    with pytest.raises(CommandExitException):
        terminal.wait()
    assert not sandbox.pty.kill(terminal.pid)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_git_helpers(sandbox, name):
    git, root = sandbox.git, f"/tmp/{name}"
    origin, work, copy = f"{root}/origin", f"{root}/work", f"{root}/copy"
    git.init(origin, bare=True, initial_branch="main")
    git.init(work, initial_branch="main")
    git.configure_user("Tester", "tester@example.test")
    git.set_config("pull.rebase", "true", scope="local", path=work)
    assert git.get_config("pull.rebase", scope="local", path=work) == "true"

    sandbox.files.write(f"{work}/a", "1")
    assert git.status(work).has_untracked
    git.add(work)
    git.commit(work, "First")
    git.remote_add(work, "origin", origin)
    assert git.remote_get(work, "origin") == origin
    git.push(work, remote="origin", branch="main")
    git.clone(origin, copy)

    git.create_branch(work, "side")
    assert git.branches(work).current_branch == "side"
    git.checkout_branch(work, "main")
    git.delete_branch(work, "side")
    for undo in (lambda: git.restore(work, ["a"]), lambda: git.reset(work, mode="hard")):
        sandbox.files.write(f"{work}/a", "2")
        undo()
        assert git.status(work).is_clean

    sandbox.files.write(f"{work}/b", "3")
    git.add(work)
    git.commit(work, "Second")
    git.push(work)
    git.pull(copy)
    assert sandbox.files.read(f"{copy}/b") == "3"
    git.dangerously_authenticate("someone", "word", host="git.example.test")
    assert "git.example.test" in sandbox.files.read("~/.git-credentials")
