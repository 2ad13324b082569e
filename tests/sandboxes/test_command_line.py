"""`twolane sandbox`."""

import json
import os
import random
import signal
import socket
import subprocess
import termios
from contextlib import contextmanager
from subprocess import PIPE

import pytest

import twolane
from tests.support.service import TWOLANE, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def cli(service):
    def run(*words, exits=0, **options):
        ended = service.cli("sandbox", *words, **({"input": ""} | options))
        assert ended.returncode == exits, ended.stderr
        return ended

    return run


@pytest.fixture
def blocking(service):
    with twolane.connect_sync(service.url) as client:
        yield client


@contextmanager
def started(service, *words, **options):
    env = {name: value for name, value in service.env.items() if name not in ("COLUMNS", "LINES")}
    options = {"stdin": PIPE, "stdout": PIPE, "env": env} | options
    with subprocess.Popen([*TWOLANE, "sandbox", *words], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_sandboxs_life(cli, blocking, name):
    made = cli("create", "-w", name, "--label", f"of={name}", "-e", "A=b").stdout.strip()
    assert made in cli("list", "--label", f"of={name}").stdout
    assert cli("run", made[:8], "-c", "echo $A | tee /tmp/a").stdout == "b\n"
    assert json.loads(cli("pause", made, "--json").stdout)["state"] == "paused"
    assert "is running" in cli("resume", made).stdout
    assert "killed in 1,000 s" in cli("extend", made, 1000.4).stdout
    cli("snapshots", "create", made, name)
    cli("kill", made)
    assert "There is no sandbox" in cli("info", made[:8], exits=2).stderr
    copy = json.loads(cli("create", "--snapshot", name, "--json").stdout)["id"]
    with blocking.sandboxes.get(copy) as sandbox:
        assert sandbox.files.read("/tmp/a") == b"b\n"
    assert name in cli("snapshots", "list").stdout
    cli("snapshots", "rm", name)
    assert name not in [each.name for each in blocking.sandboxes.snapshots()]


def test_a_prefix_has_to_be_unique(cli, blocking, shared_id):
    twin = shared_id[:-1] + ("0" if shared_id[-1] != "0" else "1")
    with blocking.sandboxes.create(id=twin):
        assert twin in cli("kill", shared_id[:5], exits=2).stderr
    cli("kill", "", exits=2)


def test_stdin_is_live_and_a_signal_is_passed_on(service, shared_id):
    line = 'trap "exit 9" INT; while read x; do echo "got $x"; done'
    with started(service, "run", shared_id, "-c", line) as process:
        for word in (b"one\n", b"two\n"):
            os.write(process.stdin.fileno(), word)
            assert process.stdout.readline() == b"got " + word
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 9


def test_a_command_whose_reader_leaves_is_ended(service, blocking, shared_id):
    with started(service, "run", shared_id, "yes") as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait(30) == 141
    eventually(lambda: not blocking.sandboxes.get(shared_id).processes())


def test_a_shell_has_our_terminal(service, shared_id):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    before = termios.tcgetattr(theirs)

    def type_until(keys, awaited):
        os.write(ours, keys)
        seen = b""
        while awaited not in seen:
            seen += os.read(ours, 4096)

    with started(service, "shell", shared_id, stdin=theirs, stdout=theirs) as process:
        type_until(b"", b"$ ")
        assert not termios.tcgetattr(theirs)[3] & (termios.ISIG | termios.ECHO)
        type_until(b"stty size\r", b"30 100")
        termios.tcsetwinsize(ours, (40, 120))
        process.send_signal(signal.SIGWINCH)
        type_until(b"until stty size | grep ^40; do sleep .05; done\r", b" 120")
        type_until(b"sh -c 'echo $((6*7))x; exec sleep 600'\r", b"42x")
        type_until(b"\x03", b"$ ")
        os.write(ours, b"exit 5\r")
        assert process.wait(30) == 5
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_a_background_process(cli, shared_id):
    pid = cli("run", shared_id, "-b", "-c", "echo begun; sleep 600 # \x1b[2J").stdout.strip()
    assert pid in (listed := cli("ps", shared_id).stdout)
    assert "\x1b" not in listed
    cli("signal", shared_id, pid)
    assert cli("attach", shared_id, pid, exits=143).stdout == "begun\n"
    cli("run", shared_id, "--timeout", "0.1", "sleep", "600", exits=124)


def test_code_keeps_its_variables(cli, shared_id):
    assert cli("code", shared_id, input="x = 6; print('set')").stdout == "set\n"
    assert cli("code", shared_id, "-c", "x * 7").stdout == "42\n"
    assert "ZeroDivisionError" in cli("code", shared_id, "-c", "x / 0", exits=1).stderr


def test_files_go_in_and_out(cli, shared_id, tmp_path):
    data, odd = random.Random(1).randbytes(1 << 20), "a\x1b[2J\nb"
    (tmp_path / odd).write_bytes(data)
    cli("put", shared_id, tmp_path / odd, "/tmp/in/")
    assert cli("ls", shared_id, "/tmp/in").stdout.split() == ["1048576", r"/tmp/in/a\x1b[2J\nb"]
    cli("get", shared_id, f"/tmp/in/{odd}", tmp_path / "back")
    cli("get", shared_id, "/tmp/missing", tmp_path / "back", exits=2)
    assert (tmp_path / "back").read_bytes() == data
    cli("put", shared_id, "-", "/tmp/piped", input="text")
    assert cli("cat", shared_id, "/tmp/piped").stdout == "text"


def test_a_step_tells_what_was_set_aside_and_how_to_apply_it(service, blocking, api, name):
    fetch = f"curl --noproxy '' -so /dev/null {api.host}"
    line = f"echo mine > a.txt; mkdir .ssh; touch .ssh/k; {fetch}; echo; read"
    with (
        blocking.sandboxes.create(workspace=name) as sandbox,
        started(service, "run", sandbox.id, "-c", line, stderr=PIPE) as process,
    ):
        process.stdout.readline()
        blocking.workspace(name).write("a.txt", "theirs\n")
        told = process.communicate(b"\n")[1].decode()
    assert "a.txt is set aside" in told
    assert ".ssh is not committed" in told
    assert api.host in told
    assert service.cli(*told.rpartition(": twolane ")[2].split(), "--force").returncode == 0
    assert blocking.workspace(name).read("a.txt") == b"mine\n"


def test_a_port_is_forwarded(service, blocking, shared_id):
    code = """
import socket
server = socket.create_server(("127.0.0.1", 8123))
open("/tmp/listening", "w").close()
peer = server.accept()[0]
peer.sendall(peer.makefile("rb").read().upper())
"""
    sandbox = blocking.sandboxes.get(shared_id)
    with started(service, "forward", shared_id, "8123", "--local", "0", stderr=PIPE) as process:
        host, port = process.stdout.readline().decode().split(":")
        with socket.create_connection((host, int(port))) as early:
            assert early.recv(1) == b""
        assert b"Nothing in the sandbox listens" in process.stderr.readline()
        sandbox.start(["python3", "-c", code])
        sandbox.run("until [ -e /tmp/listening ]; do sleep .02; done")
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(b"abc" * 400_000)
            connection.shutdown(socket.SHUT_WR)
            assert connection.makefile("rb").read() == b"ABC" * 400_000
