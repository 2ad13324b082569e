import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.service import TWOLANE, Service, eventually, is_gone

ROOT = Path(__file__).parents[2]


def test_run_gives_the_programs_output_and_exit_code(service, tmp_path):
    program = tmp_path / "Main.PY"
    program.write_bytes(b"\xef\xbb\xbfimport sys\r\nprint(sys.argv[1:])\r\nsys.exit('no')\r\n")
    ran = service.cli("run", program, "--", "-x", "y")
    assert (ran.stdout, ran.stderr, ran.returncode) == ("['-x', 'y']\n", "no\n", 1)


def test_run_passes_on_large_binary_output_exactly(service):
    code = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 20_000)"
    assert (
        service.cli("run", "-l", "py", "-c", code, text=False).stdout == bytes(range(256)) * 20_000
    )


def test_run_shows_a_moved_jobs_output_once(service):
    code = "import os, time; print('a'); time.sleep(0.5); [*map(os.system, ['echo b'])]"
    assert service.cli("run", "-l", "py", "-c", code).stdout == "a\nb\n"


def test_run_does_not_wait_for_its_own_stdin(service):
    command = [*TWOLANE, "run", "-l", "sh", "-c", "cat"]
    with subprocess.Popen(command, env=service.env, stdin=subprocess.PIPE) as running:
        assert running.wait(60) == 0


def test_ctrl_c_cancels_the_job(service, name):
    code = "import time; print('started'); time.sleep(60)"
    command = [*TWOLANE, "run", "--id", name, "-l", "py", "-c", code]
    with subprocess.Popen(command, env=service.env, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        assert service.cli("logs", name).stdout == "started\n"
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == 130
    assert json.loads(service.cli("cancel", name, "--json").stdout)["status"] == "cancelled"


def test_batch_answers_every_line_in_order(service, tmp_path):
    slow = {"language": "python", "code": "import time; time.sleep(0.3); print(1)"}
    quick = {"language": "js", "code": "console.log(2)"}
    file = tmp_path / "jobs.jsonl"
    file.write_bytes(f"\ufeff{json.dumps(slow)}\r\n\r\n{{broken\r{json.dumps(quick)}".encode())
    ran = service.cli("batch", file)
    results = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [(each["status"], each["stdout"]) for each in results] == [
        ("succeeded", "1\n"),
        ("rejected", ""),
        ("succeeded", "2\n"),
    ]
    assert (ran.returncode, ran.stderr) == (1, "2 succeeded, 1 rejected (2 edge).\n")


def test_workspace_commands(service, name, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    assert "version 1" in service.cli("ws", "put", name, tmp_path / "a.txt").stdout
    service.cli("run", "-w", name, "--id", name, "-l", "py", "-c", "open('a.txt', 'w').write('2')")
    assert service.cli("ws", "cat", name, "a.txt", "--at", 1).stdout == "one"
    assert service.cli("ws", "ls", name).stdout.split() == ["1", "a.txt"]
    assert f"job {name} (edge)" in service.cli("ws", "log", name).stdout
    service.cli("ws", "get", name, "a.txt", tmp_path / "b.txt")
    assert (tmp_path / "b.txt").read_text() == "2"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.py"], "absent.py"),
        (["run", "-c", "1"], "which language"),
        (["run", "-l", "cobol", "-c", "1"], "cobol"),
        (["ws", "cat", "empty", "absent"], "absent"),
        (["ws", "ls", "a.b"], "a.b"),
        (["logs", "never-sent"], "never-sent"),
        (["up"], "already running"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(service, arguments, words):
    ran = service.cli(*arguments)
    assert ran.returncode != 0
    assert words in ran.stderr
    assert "Traceback" not in ran.stderr


def test_env_and_doctor(service):
    assert json.loads(service.cli("env", "--json").stdout)["NATS_URL"] == service.url
    assert service.cli("doctor").returncode == 0


def test_clients_start_one_service_which_leaves_when_idle(tmp_path):
    env = Service(tmp_path, config="[service]\nidle_exit_s = 2").env
    command = [*TWOLANE, "run", "-l", "py", "-c", "print(42)"]
    clients = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(3)]
    assert [each.communicate()[0] for each in clients] == [b"42\n"] * 3
    started = psutil.Process(json.loads((tmp_path / "service.json").read_text())["pid"])
    processes = [started, *started.children(recursive=True)]
    assert eventually(lambda: all(map(is_gone, processes)))


def test_the_demo(service):
    command = [sys.executable, ROOT / "examples/demo.py"]
    shown = subprocess.run(command, env=service.env, capture_output=True, text=True).stdout
    assert (shown.count("succeeded in the edge"), shown.count("succeeded in the heavy")) == (2, 1)
    assert "tea,10" in shown


@pytest.mark.parametrize(
    ("corpus", "count", "at_edge"),
    [("humaneval-python", 164, 160), ("humaneval-javascript", 161, 155)],
)
def test_public_programs_pass_and_nearly_all_at_the_edge(service, corpus, count, at_edge):
    file = ROOT.parent / f"shared/corpus/{corpus}.jsonl"
    if not file.exists():
        pytest.skip("the corpus is not part of the project")
    results = [json.loads(line) for line in service.cli("batch", file).stdout.splitlines()]
    assert [each["stdout"].endswith("PASS\n") for each in results] == [True] * count
    assert sum(each["lane"] == "edge" for each in results) >= at_edge


def test_batch_answers_a_line_without_waiting_for_the_next(service):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*TWOLANE, "batch", "-"], env=service.env, **pipes) as running:
        running.stdin.write(b'{"language": "js", "code": ""}\n')
        assert json.loads(running.stdout.readline())["status"] == "succeeded"


@pytest.mark.slow
def test_a_shell_with_the_variables_set_outlasts_the_service(tmp_path):
    service = Service(tmp_path, config="[edge]\nworkers = 1")
    service.env |= json.loads(service.cli("env", "--json").stdout)
    service.cli("down")
    assert service.cli("run", "-l", "py", "-c", "print(1)").stdout == "1\n"
    assert service.cli("down").stdout == "The service has stopped.\n"
