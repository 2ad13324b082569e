import anyio
import pytest

from twolane import RequestError
from twolane.adapters.deepagents import TwolaneBackend

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def made(sync_client):
    with sync_client.sandboxes.create() as sandbox:
        yield sandbox


@pytest.fixture
def backend(made):
    return TwolaneBackend(made)


def test_the_file_tools_keep_the_contract_of_deepagents_0_7(backend):
    for content in ("old", "one\ntwo\n"):
        assert backend.write("/workspace/in/a.txt", content).error is None
    assert backend.edit("/workspace/in/a.txt", "two", "2").error is None
    assert backend.download_files(["/workspace/in/a.txt"])[0].content == b"one\n2\n"
    found = backend.glob("*", "/workspace").matches
    assert [each["path"] for each in found] == ["/workspace/in/a.txt"]
    assert [each["line"] for each in backend.grep("2", "/workspace").matches] == [2]


def test_the_streams_keep_their_order(backend):
    done = backend.execute("echo 1; echo 2 >&2; echo 3; exit 5")
    assert (done.output, done.exit_code) == ("1\n2\n3\n", 5)
    assert "syntax error" in backend.execute("fi").output


def test_a_command_is_killed_at_its_timeout(made):
    done = TwolaneBackend(made, timeout_s=0.5).execute("echo begun; sleep 600")
    assert done.exit_code == 124
    assert done.output.endswith("killed after 0.5 s.")
    assert TwolaneBackend(made, timeout_s=0.01).execute("sleep 0.1", timeout=0).exit_code == 0


@pytest.mark.parametrize("command", ["echo \0", "#" * 200_000], ids=["nul", "long"])
def test_a_command_that_cannot_start_is_told_to_the_model(backend, command):
    done = backend.execute(command)
    assert done.exit_code == 126
    assert done.output


async def test_cancelling_kills_the_command(backend, made):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(backend.aexecute, "sleep 600")
        while not made.processes():
            await anyio.sleep(0.02)
        tasks.cancel_scope.cancel()
    with anyio.fail_after(60):
        while made.processes():
            await anyio.sleep(0.02)


def test_a_sandbox_that_has_gone_is_an_exception(sync_client):
    with pytest.raises(RequestError, match="no sandbox"):
        TwolaneBackend(sync_client.sandboxes.get("0" * 20)).execute("true")


async def test_an_async_sandbox_is_refused(client):
    with pytest.raises(TypeError, match="connect_sync"):
        TwolaneBackend(client.sandboxes.get("0" * 20))
