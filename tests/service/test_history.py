import asyncio
import json
import subprocess

import pytest

from tests.support.folders import tree_of
from tests.support.output import started
from twolane import RequestError, Status

pytestmark = pytest.mark.anyio


@pytest.fixture
def workspace(client, name):
    return client.workspace(name)


@pytest.fixture
def run(client, name):
    async def run(job_id, code, **fields):
        result = await client.run(
            id=f"{name}-{job_id}", language="python", code=code, workspace=name, **fields
        )
        return result.id

    return run


def replacing(old, new):
    return f"text = open('f').read(); open('f', 'w').write(text.replace({old!r}, {new!r}))"


async def test_log_diff_and_blame_name_who_did_what(workspace, run):
    await workspace.write("f", "a\nb\nc\n")
    edit = await run("edit", replacing("b", "B"), labels={"step": "2"}, lane="heavy")
    await workspace.write("dir/other", b"\0")
    await run("move", "import os; os.rename('f', 'g')")

    for wanted, versions in [
        ({"path": "f"}, [4, 2, 1]),
        ({"path": "dir"}, [3]),
        ({"job": edit}, [2]),
    ]:
        assert [each.version for each in await workspace.log(**wanted)] == versions
    assert [each.job for each in await workspace.log(labels={"step": "2"})] == [edit]
    assert [(each.path, each.kind, each.patch) for each in await workspace.diff(3, 1)] == [
        ("dir/other", "deleted", None),
        ("f", "modified", "@@ -1,3 +1,3 @@\n a\n-B\n+b\n c\n"),
    ]
    spans = await workspace.blame("g")
    assert [(each.first_line, each.lines, each.commit.version) for each in spans] == [
        (1, ["a"], 1),
        (2, ["B"], 2),
        (3, ["c"], 1),
    ]
    by = spans[1].commit
    assert (by.principal, by.job, by.lane, by.labels) == ("admin", edit, "heavy", {"step": "2"})


async def test_one_jobs_changes_are_undone_and_later_ones_stay(workspace, run):
    await workspace.write("f", "a\nb\nc\n")
    job = await run("bad", replacing("a", "A") + "; import os; os.mkdir('d'); open('d/junk', 'w')")
    await run("good", replacing("c", "C") + "; open('d/wanted', 'w')")
    assert (await workspace.revert(job=job)).version == 4
    with pytest.raises(RequestError, match="already made, as version 4"):
        await workspace.revert(job=job)
    assert await workspace.read("f") == b"a\nb\nC\n"
    assert [each.path for each in await workspace.list("d")] == ["d/wanted"]


async def test_undoing_what_was_changed_again_needs_force(workspace, run):
    await workspace.write("f", "a\n")
    job = await run("first", replacing("a", "b"))
    await run("second", replacing("b", "c"))
    with pytest.raises(RequestError, match="'f'"):
        await workspace.revert(job=job)
    await workspace.revert(job=job, force=True)
    assert await workspace.read("f") == b"a\n"


@pytest.mark.parametrize(("theirs", "result"), [("a\nb\nC\n", b"A\nb\nC\n"), ("A\nb\nc\n", None)])
async def test_merge_takes_both_unless_they_overlap(client, workspace, lane, theirs, result):
    await workspace.write("f", "a\nb\nc\n")
    code = "import time; t = open('f').read(); print('started'); time.sleep(1)\n"
    code += "open('f', 'w').write(t.replace('a', 'A'))"
    job = {"language": "python", "code": code, "on_conflict": "merge", "lane": lane}
    running = await started(client, **job, workspace=workspace.name)
    await workspace.write("f", theirs)
    assert (await running).status is (Status.SUCCEEDED if result else Status.CONFLICT)
    assert await workspace.read("f") == (result or theirs.encode())


async def test_changes_set_aside_can_be_applied_even_after_gc(client, workspace, run, lane):
    await workspace.write("f", "a\nb\nc\n")
    code = replacing("a", "A") + "; open('big', 'w').write('z' * 9000); import time; time.sleep(60)"
    job = await run("slow", code, limits={"timeout_s": 1}, lane=lane)
    await workspace.write("f", "a\nb\nC\n")
    await client.gc(workspace.name, keep=0, grace_s=0)
    await workspace.apply(job)
    assert (await workspace.read("f"), await workspace.read("big")) == (b"A\nb\nC\n", b"z" * 9000)
    with pytest.raises(RequestError, match="set no changes aside"):
        await workspace.apply("absent")


async def test_a_fork_outlives_its_source_and_a_deleted_workspace_is_gone(client, workspace, name):
    await workspace.write("big", data := name.encode() * 9000)
    await workspace.write("secret", data[::-1])
    await workspace.fork(f"{name}-fork", at=1)
    with pytest.raises(RequestError, match="already holds"):
        await workspace.fork(f"{name}-fork")
    await workspace.delete()
    assert (await client.gc(grace_s=0)).chunks >= 1
    assert await client.workspace(f"{name}-fork").read("big") == data
    assert (await workspace.log(), await workspace.list()) == ([], [])
    assert {each.name for each in await client.workspaces()} & {name, f"{name}-fork"} == {
        f"{name}-fork"
    }
    with pytest.raises(RequestError, match="no version 2"):
        await workspace.read("secret", at=2)


async def test_gc_keeps_history_unless_told_and_what_a_running_job_needs(client, workspace):
    for number in range(3):
        await workspace.write("f", f"{workspace.name}{number}" * 1000)
    assert (await client.gc(grace_s=0)).commits == 0
    code = "import time; print('started'); time.sleep(2); print(open('f').read()[-1])"
    running = await started(client, language="python", code=code, workspace=workspace.name, at=2)
    await client.gc(workspace.name, keep=0, grace_s=0)
    assert (await running).stdout == "started\n1\n"
    await client.gc(workspace.name, keep=0, grace_s=0)
    assert await workspace.log() == []
    assert [each.commit for each in await workspace.blame("f")] == [None]


async def test_nothing_is_lost_while_gc_runs_beside_jobs_and_writes(client, workspace, name):
    await workspace.write("n", "0".ljust(5000))
    code = "n = int(open('n').read()); open('n', 'w').write(str(n + 1).ljust(5000))"

    async def write_again(number):
        while True:
            try:
                return await workspace.write("reused", f"{name}{number % 2}" * 500)
            except RequestError as error:
                assert error.code == "chunk_collected"  # noqa: PT017

    async def work():
        for number in range(15):
            jobs = (client.run(language="python", code=code, workspace=name) for _ in range(4))
            await asyncio.gather(write_again(number), *jobs)

    working = asyncio.create_task(work())
    while not working.done():
        await client.gc(name, keep=1, grace_s=0)
    await working
    await client.gc(name, keep=0, grace_s=0)
    check = "print(int(open('n').read()), len(open('reused').read()))"
    assert (await client.run(language="python", code=check, workspace=name)).stdout == "60 6500\n"


async def test_a_watch_gives_each_commit_in_order(workspace):
    await workspace.write("f", "before")
    watch = workspace.watch(after=1)
    waiting = asyncio.ensure_future(anext(watch))
    for text in "abc":
        await workspace.write("f", text)
    assert [(await waiting).version, *[(await anext(watch)).version for _ in range(2)]] == [2, 3, 4]
    await watch.aclose()


async def test_an_export_is_a_sound_repository_with_every_version(client, workspace, tmp_path):
    steps = [
        """mkdir -p d/e empty; echo 1 > d/e/f; echo 2 > '"é \\'; ln -s d/e/f link
        seq 300000 > big""",
        "chmod +x d/e/f; git init -q clone; echo 3 > clone/file; echo 4 > $'new\\nline'",
        "rm -r d link; echo file > d; mkdir link; echo 5 > link/in",
        "mkdir nothing",
    ]
    for code in steps:
        await client.run(
            language="shell", code=code, workspace=workspace.name, labels={"a": "\0\n"}
        )
    assert await workspace.list("clone/.git/HEAD")
    repository = tmp_path / "repository"
    assert await workspace.export_git(repository) == 4
    git = ["git", "-C", repository]
    subprocess.run([*git, "fsck", "--strict"], check=True)
    for version in (4, 3, 2, 1):
        subprocess.run([*git, "checkout", "-q", f"main~{4 - version}"], check=True)
        await workspace.get("", copy := tmp_path / str(version), at=version)
        expected = {
            path: it
            for path, it in tree_of(copy, directories=False).items()
            if "/.git/" not in path
        }
        assert tree_of(repository, directories=False) == expected


def test_run_with_a_folder_brings_its_changes_back(service, tmp_path):
    (tmp_path / "helper.py").write_text("NAME = 'out/made'")
    (tmp_path / "old").write_text("x")
    code = "import helper, os; print(sorted(os.listdir())); "
    code += "os.mkdir('out'); os.rename('old', helper.NAME)"
    (tmp_path / "tool.py").write_text(code)
    (tmp_path / ".venv").mkdir()
    assert (
        service.cli("run", "--dir", ".", "tool.py", cwd=tmp_path).stdout
        == "['helper.py', 'old', 'tool.py']\n"
    )
    assert set(tree_of(tmp_path)) == {".venv", "helper.py", "out", "out/made", "tool.py"}
    (tmp_path / "helper.py").unlink()
    listing = service.cli("run", "--dir", tmp_path, "-l", "sh", "-c", "ls")
    assert listing.stdout == "out\ntool.py\n"


async def test_a_local_edit_made_meanwhile_is_not_overwritten(service, client, name, tmp_path):
    (tmp_path / "f").write_text("first")
    code = "import time; time.sleep(2); open('f', 'w').write('job'); open('g', 'w')"
    arguments = "run", "--dir", tmp_path, "--id", name, "-l", "py", "-c", code
    running = asyncio.create_task(asyncio.to_thread(service.cli, *arguments))
    while await client.status(name) is not Status.RUNNING:
        await asyncio.sleep(0.02)
    (tmp_path / "f").write_text("mine")
    assert "'f' changed here" in (await running).stderr
    assert ((tmp_path / "f").read_text(), (tmp_path / "g").exists()) == ("mine", True)


def test_the_commands(service, name, tmp_path):
    def ws(command, *arguments):
        ran = service.cli("ws", command, name, *arguments)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    for text in ("a\n", "b\n"):
        (tmp_path / "f").write_text(text)
        ws("put", tmp_path / "f")
    assert ws("diff") == "--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-a\n+b\n"
    assert json.loads(ws("revert", "--to", 1, "--json"))["version"] == 3
    assert ws("blame", "f").split() == ["v3", "admin", "revert", "to", "version", "1", "1", "a"]
    assert "Dropped 2 commits" in ws("gc", "--keep", 1)
    assert "2 commits" in ws("export", tmp_path / "git", "--git")


async def test_gc_drops_history_everywhere_only_when_that_is_meant(service, workspace):
    await workspace.write("f", "")
    for arguments, words in [([""], "The workspace"), (["absent"], "no workspace"), ([], "ALL")]:
        ran = service.cli("ws", "gc", *arguments, "--keep", 0, input="")
        assert (ran.returncode != 0, words in ran.stderr) == (True, True), ran.stderr
    assert len(await workspace.log()) == 1
    assert service.cli("ws", "gc", "--keep-days", 9999, "--all", input="").returncode == 0


async def test_a_mistyped_workspace_is_named(workspace, tmp_path):
    for attempt in (workspace.get("", tmp_path / "copy"), workspace.diff(), workspace.delete()):
        with pytest.raises(RequestError, match=f"no workspace {workspace.name}"):
            await attempt
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("emptied", [False, True])
async def test_a_workspace_without_history_can_be_deleted(client, workspace, name, emptied):
    await workspace.write("f", "")
    if emptied:
        await workspace.remove("f")
    await client.gc(name, keep=0)
    await workspace.delete()
    assert name not in {each.name for each in await client.workspaces()}


@pytest.mark.parametrize(
    ("on_conflict", "emptied"), [("rerun", False), ("merge", False), ("rerun", True)]
)
async def test_a_running_job_does_not_bring_a_deleted_workspace_back(
    client, workspace, name, on_conflict, emptied
):
    await workspace.write("f", "")
    if emptied:
        await workspace.remove("f")
    code = "import time; print('started'); time.sleep(1.5); open('new', 'w').write('job')"
    job = {"language": "python", "code": code, "workspace": name, "on_conflict": on_conflict}
    running = await started(client, **job)
    await workspace.delete()
    result = await running
    assert (result.status, "was deleted" in result.error.message) == (Status.CONFLICT, True)
    assert name not in {each.name for each in await client.workspaces()}
    await workspace.apply(result.id)
    assert await workspace.read("new") == b"job"
    assert (await client.run(job, code="open('later', 'w').close()")).commit


async def test_a_merge_says_that_a_clash_on_a_read_is_no_overlap(client, workspace, name):
    await workspace.write("a", "old")
    code = "import time; t = open('a').read(); print('started'); time.sleep(1); open('b', 'w')"
    job = {"language": "python", "code": code, "on_conflict": "merge", "lane": "edge"}
    running = await started(client, **job, workspace=name)
    await workspace.write("a", "new")
    assert "only read" in (await running).error.message


async def test_a_diff_of_many_pages_has_each_path_once(workspace, tmp_path):
    paths = [f"{number:04}" for number in range(600)]
    for path in paths:
        (tmp_path / path).write_text("x" * 2000)
    await workspace.put(tmp_path)
    for found in await asyncio.gather(workspace.diff(), workspace.diff()):
        assert [each.path for each in found] == paths
