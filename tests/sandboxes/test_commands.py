import os
import re

import anyio
import pytest

from twolane import RequestError

pytestmark = pytest.mark.anyio


async def test_each_command_has_its_own_exit_code(shared):
    codes = [(await shared.run(each)).exit_code for each in ("set -e; false", "exit 7", "true")]
    assert codes == [1, 7, 0]


async def test_a_command_gets_its_input_environment_and_directory(shared):
    result = await shared.run(
        "cat; echo $A $USER $PWD; echo bad >&2", stdin="in\n", env={"A": "a"}, cwd="/tmp"
    )
    assert (result.stdout, result.stderr) == ("in\na user /tmp\n", "bad\n")
    assert (await shared.run(["printf", "%s", "$HOME *"])).stdout == "$HOME *"


async def test_a_login_shell_keeps_the_images_path(shared):
    assert (await shared.run(["bash", "-lc", "python -c 'print(1)'"])).stdout == "1\n"


async def test_much_input_and_output_flow_at_once(shared):
    data, heard = os.urandom(6 << 20), bytearray()
    await shared.run("cat", stdin=data, on_output=lambda _, piece: heard.extend(piece))
    assert heard == data


async def test_a_time_limit_ends_the_whole_group(shared):
    for timeout_s in (0.3, 3, 30):  # on a busy machine, bash may not have begun by the first
        result = await shared.run("sleep 777 & echo early; wait", timeout_s=timeout_s)
        if result.stdout:
            break
    assert (result.exit_code, result.timed_out, result.stdout) == (137, True, "early\n")
    assert (await shared.run("pgrep -fx 'sleep 777'")).exit_code == 1


async def test_a_command_ends_though_its_child_keeps_its_output_open(shared):
    result = await shared.run("(sleep 0.2; echo late; touch /tmp/lived) & echo now")
    assert result.stdout == "now\n"
    assert (
        await shared.run("until [ -e /tmp/lived ]; do sleep 0.05; done", timeout_s=20)
    ).exit_code == 0


async def test_a_background_process_is_fed_listed_and_awaited(shared):
    process = await shared.start("tr a-z A-Z", stdin=True, tag="upper")
    assert [(each.pid, each.tag) for each in await shared.processes()] == [(process.pid, "upper")]
    await process.send("one ")
    await process.send("two", close=True)
    assert (await process.wait()).stdout == "ONE TWO"
    assert (await process.wait()).stdout == "ONE TWO"
    with pytest.raises(RequestError, match="No process"):
        await process.kill()


async def test_output_that_nobody_follows_keeps_its_tail(shared):
    process = await shared.start("head -c 5000000 /dev/zero; printf end; touch /tmp/flooded")
    await shared.run("until [ -e /tmp/flooded ]; do sleep 0.05; done")
    result = await process.wait()
    assert result.stdout.endswith("end")
    assert 0 < result.dropped_bytes == 5_000_003 - len(result.stdout)


async def test_a_terminal_has_a_size_and_signals(shared):
    process = await shared.start("read; stty size; tty; sleep 100", terminal=(80, 24))
    await process.resize(100, 30)
    await process.send("\n")
    await shared.run("until pgrep -fx 'sleep 100'; do sleep 0.05; done")
    await process.send("\x03")
    result = await process.wait()
    assert "30 100\r\n/dev/pts/" in result.stdout
    assert result.exit_code == 130


async def test_a_port_is_reached_in_both_directions(shared):
    echo = "import socket; c = socket.create_server(('', 7000)).accept()[0]; c.sendall(c.makefile('rb').read()[::-1])"  # noqa: E501
    with pytest.raises(RequestError, match="listens on port 7000"):
        async with shared.connect(7000):
            pass
    await shared.start(["python", "-c", echo])
    await shared.run("until grep -q ':1B58 ' /proc/net/tcp; do sleep 0.05; done")
    data = os.urandom(2 << 20)
    async with shared.connect(7000) as connection:
        await connection.send(data)
        await connection.send_eof()
        assert b"".join([piece async for piece in connection]) == data[::-1]


@pytest.mark.parametrize(
    ("command", "options", "code"),
    [
        (["no-such-program"], {}, "cannot_start"),
        ("true", {"cwd": "/nowhere"}, "invalid_cwd"),
        ("true", {"user": "root"}, "not_permitted"),
        ("true", {"user": "nobody"}, "invalid_request"),
        ("a\0b", {}, "invalid_request"),
        ([], {}, "invalid_request"),
    ],
)
async def test_a_bad_command_is_refused_with_its_cause(shared, command, options, code):
    with pytest.raises(RequestError) as refusal:
        await shared.run(command, **options)
    assert refusal.value.code == code


async def test_its_processes_cannot_end_the_sandbox(shared):
    await shared.run("kill -9 1; kill -STOP 1; kill -INT 1; kill -9 -1")
    hog = await shared.run(["python", "-c", "b'x' * (900 << 20)"])
    assert hog.exit_code == 137
    assert (await shared.run("echo alive")).stdout == "alive\n"


async def test_many_commands_run_at_once(shared):
    said = {}

    async def say(number):
        said[number] = (await shared.run(f"sleep 0.1; echo {number}")).stdout

    async with anyio.create_task_group() as tasks:
        for number in range(40):
            tasks.start_soon(say, number)
    assert said == {number: f"{number}\n" for number in range(40)}


async def test_files_are_written_listed_moved_and_removed(shared):
    files, data = shared.files, os.urandom(3 << 20)
    await files.write("/tmp/d/résumé 数据.bin", data)
    await files.move("/tmp/d", "/tmp/e/f")
    assert await files.read("/tmp/e/f/résumé 数据.bin") == data
    listed = await files.list("/tmp/e", depth=2)
    assert [(each.path, each.kind) for each in listed] == [
        ("/tmp/e/f", "directory"),
        ("/tmp/e/f/résumé 数据.bin", "file"),
    ]
    await files.move("/tmp/e/f", "brought")
    assert (await files.stat("/home/user/brought/résumé 数据.bin")).size == len(data)
    assert (await files.remove("brought")).commit.changes_total == 1


@pytest.mark.parametrize(
    ("act", "code"),
    [
        (lambda files: files.read("absent"), "unknown_path"),
        (lambda files: files.read("/tmp"), "is_directory"),
        (lambda files: files.read("/dev/zero"), "invalid_path"),
        (lambda files: files.write("/etc/new", b"x" * (2 << 20)), "access_denied"),
        (lambda files: files.write("/etc/passwd/x", ""), "not_directory"),
        (lambda files: files.make_directory("/tmp"), "path_exists"),
        (lambda files: files.remove("."), "invalid_path"),
    ],
)
async def test_a_bad_path_is_refused_with_its_cause(shared, act, code):
    with pytest.raises(RequestError) as refusal:
        await act(shared.files)
    assert refusal.value.code == code


async def test_a_watch_follows_new_directories(shared):
    await shared.files.make_directory("/tmp/watched")
    writer = await shared.start(
        "while :; do mkdir -p a/b; echo >a/b/f; rm -r a; sleep 0.1; done", cwd="/tmp/watched"
    )
    events = shared.files.watch("/tmp/watched", recursive=True)
    async for event in events:
        if (event.kind, event.path) == ("remove", "a/b/f"):
            break
    await events.aclose()
    await writer.kill()
    assert event.info is None


async def test_the_log_has_the_latest_commands_and_code(sandbox):
    await sandbox.run("echo first; seq 100000")
    await sandbox.run("echo -n $((6 * 7)); exit 3")
    await sandbox.run_code("console.log(5 * 5)", language="javascript")
    log = (await sandbox.logs()).decode()
    ending = r"started: echo -n .*\n42\n\[.*\] \d+ exited with 3\n\[.*\] javascript: .*\n25\n$"
    assert re.search(ending, log)
    assert "first" not in log
    assert len(log) <= 256 * 1024
    await sandbox.run("printf '%300000s\\n' one-long-line")
    assert b" one-long-line\n" in await sandbox.logs()


async def test_looking_at_a_sandbox_does_not_keep_it_alive(sandbox):
    before = (await sandbox.info()).expires_s
    await sandbox.logs()
    await sandbox.processes()
    assert (await sandbox.info()).expires_s == before
