import os

import pytest

import twolane
from twolane import Job, Limits, RequestError, ServiceError, Status

pytestmark = pytest.mark.anyio


def test_the_blocking_client(service, name):
    with twolane.connect_sync(service.url) as client:
        client.workspace(name).write("a", "1")
        job = Job(language="python", code="print(open('a').read())", limits=Limits(timeout_s=9))
        job_id = client.submit(job, workspace=name)
    with twolane.connect_sync(service.url) as later:
        assert later.result(job_id).stdout == "1\n"
        with pytest.raises(RequestError, match="no job"):
            later.result("never-sent")


async def test_a_job_too_large_for_one_message_travels_as_a_blob(client, name):
    job = {
        "id": name,
        "language": "python",
        "code": "print(len(input()))",
        "stdin": "x" * 5_000_000,
    }
    first = await client.run(job)
    assert first.stdout == "5000000\n"
    assert await client.run(job) == first
    too_large = await client.run(job, id=None, stdin="x" * (65 << 20))
    assert (too_large.status, too_large.error.code) == (Status.REJECTED, "too_large")


async def test_submit_refuses_another_job_under_a_used_id(client, name):
    job = {"id": name, "language": "python", "code": "pass"}
    assert await client.submit(job) == await client.submit(job) == name
    with pytest.raises(RequestError, match="different job"):
        await client.submit(job, code="1")


async def test_a_folder_goes_in_and_comes_out_the_same(client, name, tmp_path):
    source, copy = tmp_path / "in", tmp_path / "out"
    (source / "a/empty").mkdir(parents=True)
    (source / "a/big").write_bytes(os.urandom(1_300_000))
    (source / "run.sh").write_text("true")
    (source / "run.sh").chmod(0o755)
    (source / "link").symlink_to("a/big")
    workspace = client.workspace(name)
    assert (await workspace.put(source)).changes_total == 4
    assert await workspace.put(source) is None
    await workspace.get("", copy)
    assert (copy / "link").read_bytes() == (source / "a/big").read_bytes()
    assert (copy / "link").is_symlink()
    assert (copy / "a/empty").is_dir()
    assert os.access(copy / "run.sh", os.X_OK)


async def test_a_folder_too_large_for_one_message_is_one_commit(client, name, tmp_path):
    for number in range(5000):
        (tmp_path / f"{number:04}").write_text("x" * 300)
    workspace = client.workspace(name)
    commit = await workspace.put(tmp_path, "many")
    assert (commit.version, len(commit.changes), commit.changes_total) == (1, 1000, 5000)
    assert [file.path for file in await workspace.list("many")] == [
        f"many/{n:04}" for n in range(5000)
    ]


@pytest.mark.parametrize(
    ("path", "words"),
    [("../x", "leaves"), ("d", "is a directory"), ("d/f/g", "is a file"), (".", "root")],
)
async def test_a_write_that_would_lose_something_is_refused(client, name, path, words):
    await client.workspace(name).write("d/f", "kept")
    with pytest.raises(RequestError, match=words):
        await client.workspace(name).write(path, "x")
    assert await client.workspace(name).read("d/f") == b"kept"


async def test_a_wrong_credential_is_named_and_not_repeated(service):
    url = f"nats://admin:hunter2@{service.url.rpartition('@')[2]}"
    with pytest.raises(ServiceError, match="Authorization") as raised:
        await twolane.connect(url).__aenter__()
    assert "hunter2" not in str(raised.value)
