import asyncio

import pytest
from e2b import AsyncSandbox, CommandExitException, FilesystemEventType, PtySize

pytestmark = pytest.mark.anyio


@pytest.fixture
async def shared(sandbox):
    return await AsyncSandbox.connect(sandbox.sandbox_id)


async def test_the_life_cycle(service):
    async with await AsyncSandbox.create() as sandbox:
        await sandbox.set_timeout(500)
        assert await sandbox.pause()
        assert (await sandbox.get_info()).state == "paused"
        await sandbox.connect()
        assert await sandbox.is_running()
        assert (await sandbox.get_metrics())[-1].mem_used > 0
        assert sandbox.sandbox_id in [
            it.sandbox_id for it in await AsyncSandbox.list().next_items()
        ]
    assert not await sandbox.is_running()


async def test_commands_run_side_by_side(shared):
    results = await asyncio.gather(*(shared.commands.run(f"echo {n}") for n in range(10)))
    assert [each.stdout for each in results] == [f"{n}\n" for n in range(10)]


async def test_input_and_a_terminal(shared):
    cat = await shared.commands.run("cat", background=True, stdin=True)
    await cat.send_stdin("a")
    async with shared.commands.stream_input(cat.pid) as feed:
        await feed.send("b")
    await cat.close_stdin()
    assert (await cat.wait()).stdout == "ab"

    screen = bytearray()
    terminal = await shared.pty.create(PtySize(rows=20, cols=70), on_data=screen.extend)
    await shared.pty.resize(terminal.pid, PtySize(rows=21, cols=71))
    await shared.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    await terminal.wait()
    assert b"21 71" in screen
    assert not await shared.pty.kill(terminal.pid)


async def test_a_background_command_is_joined_and_killed(shared):
    first = await shared.commands.run("sleep 60", background=True)
    await first.disconnect()
    assert first.pid in [each.pid for each in await shared.commands.list()]
    again = await shared.commands.connect(first.pid)
    assert await again.kill()
    with pytest.raises(CommandExitException):
        await again.wait()


async def test_files_and_a_streamed_watch(shared, name):
    async def pieces():
        yield b"streamed"

    await shared.files.make_dir(name)
    events = asyncio.Queue()
    watch = await shared.files.watch_dir(name, events.put_nowait)
    await shared.files.write(f"{name}/a", pieces(), gzip=True)
    first = await events.get()
    assert (first.type, first.name) == (FilesystemEventType.CREATE, "a")
    await watch.stop()
    stream = await shared.files.read(f"{name}/a", format="stream")
    assert b"".join([each async for each in stream]) == b"streamed"
    await shared.files.write_files([{"path": f"{name}/b", "data": "22"}])
    await shared.files.rename(f"{name}/b", f"{name}/c")
    await shared.files.remove(f"{name}/a")
    assert [each.name for each in await shared.files.list(name)] == ["c"]
    assert (await shared.files.get_info(f"{name}/c")).size == 2
    assert not await shared.files.exists(f"{name}/a")
