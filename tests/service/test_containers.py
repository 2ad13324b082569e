"""The heavy lane as a caller meets it."""

import asyncio
import hashlib

import pytest

import twolane
from tests.support.output import started
from tests.support.service import Service, eventually
from twolane import Status

pytestmark = pytest.mark.anyio

CONFIGURATION = """
[edge]
workers = 1
[heavy]
pool = 2
[profiles.activated]
start = ". .venv/bin/activate"
[profiles.builder]
user = "root"
"""
TWO_WRITERS = """
    while :; do echo a >> log; done &
    setsid bash -c 'trap "" TERM HUP; while :; do echo b >> log; done' &
    echo started; sleep 600
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), config=CONFIGURATION) as running:
        yield running


@pytest.fixture
def shell(client, name):
    return lambda code, **fields: client.run(language="shell", code=code, workspace=name, **fields)


@pytest.mark.slow
async def test_one_job_makes_a_venv_and_the_next_uses_it_also_after_a_restart(tmp_path, name):
    make = "python -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo x=7 > mine.py"
    use = {"language": "python", "code": "import mine; print(mine.x)", "profile": "activated"}
    with Service(tmp_path, config=CONFIGURATION) as service:
        async with twolane.connect(service.url) as client:
            made = await client.run(language="shell", code=make, workspace=name)
            assert made.commit is None
            assert [(each.path, each.reason) for each in made.uncommitted] == [(".venv", "cached")]
            assert (await client.run(use, workspace=name)).stdout == "7\n"
        await asyncio.to_thread(service.stop)
        await asyncio.to_thread(service.start, "--port", "0")
        async with twolane.connect(service.url) as client:
            assert (await client.run(use, workspace=name)).stdout == "7\n"
            await client.run(language="shell", code="rm -r .venv", workspace=name)
            failed = await client.run(use, workspace=name)
            assert failed.status is Status.SETUP_FAILED
            assert "activate: No such file" in failed.error.message


async def test_what_root_commits_is_the_next_users_to_change(shell):
    assert (await shell("mkdir d; id -u > d/f; chmod 0 d", profile="builder")).commit
    assert (await shell("id -u >> d/f; cat d/f")).stdout == "0\n1000\n"


@pytest.mark.parametrize("ending", [Status.CANCELLED, Status.TIMED_OUT])
async def test_a_stopped_jobs_writers_reach_no_later_job(client, shell, name, ending):
    await client.workspace(name).write("ballast", b"x" * (2 << 20))
    limits = {"timeout_s": 1 if ending is Status.TIMED_OUT else 60}
    job = {"language": "shell", "code": TWO_WRITERS, "limits": limits}
    running = await started(client, id=name, workspace=name, **job)
    if ending is Status.CANCELLED:
        await client.cancel(name)
    assert (await running).status is ending
    later = await shell("ls")
    assert (later.stdout, later.commit) == ("ballast\n", None)


async def test_a_writer_in_the_background_leaves_a_tree_that_later_jobs_can_use(shell):
    code = """
        (for ((i = 0; ; i++)); do mkdir -p a/b/c/$i; echo x > a/b/c/$i/f; done) &
        until [ -e a/b/c/3 ]; do :; done
    """
    assert (await shell(code)).commit
    assert (await shell("cat a/b/c/0/f && mv a z && rm -r z")).stdout == "x\n"


async def test_a_reader_sees_one_whole_version_of_a_big_file_and_loses_no_update(
    client, shell, name
):
    size = 10 << 20
    await client.workspace(name).write("big", b"0" * size)
    _, reader = await asyncio.gather(
        shell(f"head -c {size} /dev/zero | tr '\\0' 1 | dd of=big conv=notrunc status=none"),
        shell("sha256sum < big; printf edit >> big"),
    )
    versions = [hashlib.sha256(each * size).hexdigest() for each in (b"0", b"1")]
    assert reader.stdout.split()[0] in versions
    assert await client.workspace(name).read("big") == b"1" * size + b"edit"


@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.slow)])
async def test_a_burst_waits_its_turn_and_leaves_only_the_pool(tmp_path, count):
    with Service(tmp_path, config=CONFIGURATION) as service:
        async with twolane.connect(service.url) as client:
            jobs = (client.run(language="shell", code=f"echo {n}") for n in range(count))
            results = await asyncio.gather(*jobs)
        assert [each.stdout for each in results] == [f"{n}\n" for n in range(count)]
        eventually(lambda: [each["State"] for each in service.containers()] == ["running"] * 2)
    assert service.containers() == []


async def test_a_killed_workers_containers_go_and_its_job_ends(service, client, name):
    code = "echo x >> f; echo started; sleep 1"
    running = await started(client, id=name, workspace=name, language="shell", code=code)
    before = {each["Id"] for each in service.containers()}
    service.children("heavy")[0].kill()
    assert (await running).status is Status.SUCCEEDED
    assert await client.workspace(name).read("f") == b"x\n"
    assert before.isdisjoint(each["Id"] for each in service.containers())
