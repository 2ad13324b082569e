import asyncio

import pytest
from pydantic_ai.workspaces import WorkspaceRef
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from twolane import RequestError
from twolane.adapters.pydantic_ai import TwolaneBackend

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def shared_ref(sync_client):
    with sync_client.sandboxes.create() as sandbox:
        yield WorkspaceRef(provider="twolane", id=sandbox.id)


@pytest.fixture
def shared(client, shared_ref):
    return TwolaneBackend(client, ref=shared_ref)


@pytest.fixture
async def make(client):
    backends = []

    def make(**fields):
        backends.append(TwolaneBackend(client, **fields))
        return backends[-1]

    yield make
    for backend in backends:
        await backend.kill()


class TestPydanticAIsSuite(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, shared):
        return shared

    @pytest.fixture
    def fresh_backend(self, make):
        return make

    @pytest.fixture
    def attach_backend(self, client):
        return lambda ref: TwolaneBackend(client, ref=ref)

    @pytest.fixture
    def destroy_environment(self):
        return TwolaneBackend.kill


async def test_a_sandbox_whose_caller_was_cancelled_is_kept_and_wakes_from_a_pause(
    client, make, name
):
    backend = make(workspace=name, labels={"test": name})
    first = asyncio.create_task(backend.working_dir())
    await asyncio.sleep(0)
    first.cancel()
    await backend.write_bytes("/workspace/a.txt", b"kept")
    assert [it.id for it in await client.sandboxes.list(labels={"test": name})] == [backend.ref.id]
    assert await client.workspace(name).read("a.txt") == b"kept"
    await client.sandboxes.get(backend.ref.id).pause()
    assert (await backend.run(["cat", "a.txt"])).stdout == "kept"


async def test_a_refused_sandbox_leaves_no_ref(make):
    backend = make(profile="nonesuch")
    with pytest.raises(RequestError, match="nonesuch"):
        await backend.working_dir()
    assert backend.ref is None


async def test_the_blocking_client_will_do(sync_client, shared_ref):
    backend = TwolaneBackend(sync_client, ref=shared_ref)
    assert (await backend.run("echo $((6 * 7))", shell=True)).stdout == "42\n"


async def test_the_working_directory_is_not_removed_through_a_link(shared):
    await shared.run(["ln", "-s", "/", "/tmp/top"])
    with pytest.raises(ValueError, match="cannot be removed"):
        await shared.remove("/tmp/top/workspace")


async def test_wrong_arguments_are_value_errors(client, shared):
    for arguments in ({"command": ["a\0"]}, {"command": []}, {"command": ["true"], "timeout": 0}):
        with pytest.raises(ValueError, match=r"\w"):
            await shared.run(**arguments)
    with pytest.raises(ValueError, match="elsewhere"):
        TwolaneBackend(client, ref=WorkspaceRef(provider="elsewhere", id="1"))


async def test_a_command_ends_however_early_and_often_it_is_cancelled(client, shared):
    running = asyncio.create_task(shared.run(["sleep", "601"]))
    await asyncio.sleep(0)
    while running.cancel():
        await asyncio.sleep(0.001)
    assert running.cancelled()
    sandbox = client.sandboxes.get(shared.ref.id)
    async with asyncio.timeout(60):
        while "601" in str(await sandbox.processes()):
            await asyncio.sleep(0.02)
