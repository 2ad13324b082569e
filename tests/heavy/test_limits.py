"""A program is confined, measured, and stopped with the right status."""

import pytest

from heavy_runtime.agent.cgroup import Cgroup
from tests.support.attempts import attempt_for
from twolane import Status

pytestmark = pytest.mark.anyio

TWO_WRITERS = """
    echo first > log
    while :; do echo a >> log; done &
    setsid bash -c 'trap "" TERM HUP; while :; do echo b >> log; done' &
    echo step1; sleep 600
"""


async def test_the_container_is_closed(run):
    code = """
        id -u; ls /sys/class/net/*/carrier; grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2
        for path in /x /etc/x /.twolane/x; do touch $path 2>/dev/null && echo wrote $path; done
    """
    _, output = await run("shell", code)
    assert output.stdout.split()[0] == "1000"
    assert "eth" not in output.stdout
    assert output.stdout.split()[-2:] == ["0000000000000000", "1"]


async def test_nothing_carries_over(run):
    await run("shell", "touch /tmp/mark ~/mark mark")
    _, output = await run("shell", "find /tmp ~ . -name mark; echo end")
    assert output.stdout == "end\n"


async def test_a_program_cannot_end_the_agent(run):
    outcome, output = await run("shell", "kill -KILL 1; kill -INT 1; echo on > file")
    assert (outcome.status, list(outcome.changes), output.stderr) == (
        Status.SUCCEEDED,
        ["file"],
        "",
    )


async def test_the_job_ends_with_its_first_process(run):
    outcome, output = await run("shell", "sleep 600 & echo ok")
    assert (outcome.status, output.stdout) == (Status.SUCCEEDED, "ok\n")


async def test_a_time_limit_keeps_output_and_changes(run):
    outcome, output = await run("shell", TWO_WRITERS, budget={"timeout_s": 1})
    assert (outcome.status, outcome.exit_code) == (Status.TIMED_OUT, None)
    assert (output.stdout, list(outcome.changes)) == ("step1\n", ["log"])


async def test_cancelling_keeps_output_and_changes(start):
    attempt, running = await start(TWO_WRITERS)
    attempt.cancelled.set_result(None)
    outcome = await running
    assert (outcome.status, list(outcome.changes)) == (Status.CANCELLED, ["log"])


async def test_a_flood_of_output_can_be_stopped(start):
    attempt, running = await start("yes")
    attempt.cancelled.set_result(None)
    assert (await running).status is Status.CANCELLED


async def test_a_job_cancelled_beforehand_never_runs(lane, store):
    attempt = await attempt_for(store, "shell", "echo ran")
    attempt.cancelled.set_result(None)
    assert ((await lane.run(attempt)).status, attempt.output.stdout) == (Status.CANCELLED, "")


async def test_cpu_time_counts_every_process(run):
    code = "setsid bash -c 'while :; do :; done' & sleep 600"
    outcome, _ = await run("shell", code, budget={"cpu_ms": 200})
    assert outcome.status is Status.CPU_EXCEEDED
    assert outcome.cpu_ms > 200


async def test_the_cpu_share_is_set_and_capped_at_the_engines(run, client):
    code = "cd /sys/fs/cgroup; cat cpu/cpu.cfs_quota_us 2>/dev/null || cut -d' ' -f1 cpu.max"
    for cpus, given in ((0.5, 0.5), (4096, client.info()["NCPU"])):
        _, output = await run("shell", code, budget={"cpus": cpus})
        assert int(output.stdout) == given * 100_000


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print('before'); x = b'x' * (256 << 20)"),
        ("shell", "set -e; echo before; python -c 'b\"x\" * (256 << 20)'; echo after"),
    ],
)
async def test_running_out_of_memory(run, language, code):
    outcome, output = await run(language, code)
    assert (outcome.status, output.stdout) == (Status.OUT_OF_MEMORY, "before\n")


async def test_nodes_heap_may_fill_the_whole_limit(run):
    code = "const all = []; for (;;) all.push(new Array(1000).fill(1))"
    outcome, _ = await run("javascript", code, budget={"memory_bytes": 512 << 20})
    assert outcome.status is Status.OUT_OF_MEMORY


async def test_memory_that_no_process_holds_runs_out_too(run):
    outcome, _ = await run("shell", "cat /dev/zero > /dev/shm/x", budget={"memory_bytes": 8 << 20})
    assert outcome.status is Status.OUT_OF_MEMORY


async def test_exit_137_is_not_a_lack_of_memory(run):
    outcome, _ = await run("shell", "exit 137")
    assert (outcome.status, outcome.exit_code) == (Status.FAILED, 137)


async def test_usage_is_measured(run):
    code = "import time\nx = b'x' * (60 << 20)\nwhile time.process_time() < 0.2: pass"
    outcome, _ = await run("python", code)
    assert 60 << 20 < outcome.peak_memory_bytes < 128 << 20
    assert outcome.cpu_ms > 190
    assert outcome.container_ms > outcome.wall_ms > 0


async def test_processes_are_limited(run):
    code = """
import os, signal
count = 0
try:
    while count < 2000:
        os.posix_spawn('/bin/sleep', ['sleep', '600'], {})
        count += 1
finally:
    print(count)
"""
    outcome, output = await run("python", code, budget={"memory_bytes": 512 << 20})
    assert 500 < int(output.stdout) < 512
    assert (outcome.status, outcome.error.code) == (Status.FAILED, "too_many_processes")


@pytest.mark.parametrize(
    "code",
    [
        "head -c 3000000 /dev/zero > /tmp/big; sleep 600",
        "head -c 3000000 /dev/zero > big",
        "head -c 3000000 /dev/zero > big; sleep 600",
        "mkdir shut; exec > shut/big; chmod 0 shut; head -c 3000000 /dev/zero; sleep 600",
        "truncate -s 1T sparse",
    ],
)
async def test_writes_are_limited(run, code):
    outcome, _ = await run("shell", f"echo x > small; {code}", budget={"write_bytes": 1 << 20})
    assert (outcome.status, outcome.changes.keys() - {"shut"}) == (Status.DISK_EXCEEDED, {"small"})


V1 = {
    "cpuacct/cpuacct.usage": "5000000\n",
    "memory/memory.stat": "total_cache 900\ntotal_rss 30\ntotal_rss_huge 8\ntotal_shmem 4\n",
    "pids/pids.events": "max 7\n",
    "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
}
V2 = {
    "cgroup.controllers": "cpu memory pids\n",
    "cpu.stat": "usage_usec 5000\nuser_usec 4000\n",
    "memory.stat": "anon 30\nfile 900\nshmem 4\nanon_thp 8\n",
    "pids.events": "max 7\n",
    "memory.events": "max 9\noom 3\noom_kill 2\n",
}
V2_OF_THE_HOST = V2 | {"cpu.stat": "usage_usec 1\n"} | {f"job/{k}": v for k, v in V2.items()}


@pytest.mark.parametrize(
    ("files", "membership"),
    [(V1, "4:memory:/docker/1\n0::/docker/1\n"), (V2, "0::/\n"), (V2_OF_THE_HOST, "0::/job\n")],
)
def test_both_cgroup_versions_are_read(tmp_path, files, membership):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    cgroup = Cgroup(str(tmp_path), str(tmp_path / "membership"))
    assert (cgroup.cpu_ms(), cgroup.memory_bytes(), cgroup.memory_kills()) == (5, 34, 2)
    assert cgroup.refused_forks() == 7
