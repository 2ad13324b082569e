"""A job may follow another in its checkout, and finds only the workspace and its cached paths."""

import asyncio
import shutil
import uuid

import pytest

from heavy_runtime.lane import open_heavy_lane
from router.lane import Setup
from router.persistence import Persistence
from tests.support.attempts import attempt_for, commit
from twolane import Status
from workspace.entry import DIRECTORY, Entry

pytestmark = pytest.mark.anyio

BALLAST = {"ballast": b"x" * (2 << 20)}  # a smaller workspace's checkout is not kept
IDENTITY = "stat -c '%i %z' ballast"
LISTING = """
    find . -mindepth 1 -printf '%p %y %m %U %l %Ts\\n' | sort; stat -c %a .
    find . -type f -links 1 -exec md5sum {} + | sort
    python -c 'import os; print([os.listxattr(path) for path, _, _ in os.walk(".")])'
"""
PERSISTENCE = Persistence(ignored=["**/__pycache__"], cached=["**/node_modules", ".venv"])


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def attempt(store, name):
    async def attempt(code, *, principal="", updates_cache=True, root=False, **fields):
        made = await attempt_for(store, "shell", code, workspace=name, **fields)
        made.principal, made.setup = principal, Setup(root=root)
        made.persistence, made.updates_cache = PERSISTENCE, updates_cache
        return made

    return attempt


@pytest.fixture
def said(lane, attempt):
    """Runs a job in the test's workspace, commits nothing, and gives its output."""

    async def said(code, **fields):
        made = await attempt(code, **fields)
        outcome = await lane.run(made)
        assert (outcome.status, made.output.stderr) == (Status.SUCCEEDED, "")
        return made.output.stdout

    return said


@pytest.mark.parametrize("root", [False, True])
async def test_nothing_that_a_job_left_is_seen_by_the_next(said, store, name, root):
    paths = [
        "same",
        "mapped",
        "mode",
        "linked",
        "gone",
        "a/x",
        "b/y",
        "shut/in",
        "to-link/f",
        "own",
    ]
    await commit(store, name, {path: path for path in paths} | BALLAST)
    mess = """
        touch -r same /tmp/time; printf SAME > same; touch -r /tmp/time same
        chmod 666 mode; ln linked twin; rm gone; mkfifo gone; mkdir -p new/__pycache__
        mv a swap; mv b a; mv swap b; mv to-link /tmp; ln -s /tmp/to-link to-link
        python -c 'if 1:
            import mmap, os
            with open("mapped", "r+b") as file: mmap.mmap(file.fileno(), 0)[0] = 33
            for path in (".", "shut"): os.setxattr(path, "user.note", b"left")
            for _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)'
        chmod 0 shut .
    """
    before = await said(f"{IDENTITY}; {LISTING}", root=root)
    await said(mess, files={"own": "laid", "laid/in": "laid"}, root=root)
    assert await said(f"{IDENTITY}; {LISTING}", root=root) == before


async def test_a_checkout_follows_the_workspace_forwards_and_back(said, store, name):
    first = {"p/q/r": "1", "file": "1", "folder/x": "1", "link": Entry.symlink(b"p")} | BALLAST
    await commit(store, name, first)
    identity, old = (await said(f"{IDENTITY}; {LISTING} mv p/q p/renamed")).split("\n", 1)
    await commit(store, name, {"p/q": None, "p/renamed/r": "1", "file": DIRECTORY, "link": None})
    await commit(store, name, {"folder": Entry.symlink(b"file"), "file/x": "2", "link/q": "2"})
    stranger, fresh = (await said(f"{IDENTITY}; {LISTING}", principal="other")).split("\n", 1)
    assert stranger != identity
    assert await said(f"{IDENTITY}; {LISTING}") == f"{identity}\n{fresh}"
    assert await said(f"{IDENTITY}; {LISTING}", at=1) == f"{identity}\n{old}"


async def test_a_job_whose_agent_never_reported_leaves_nothing(
    lane, attempt, said, client, containers
):
    lost = await attempt("mkdir .venv; touch left; echo going; sleep 600", committed=BALLAST)
    running = asyncio.create_task(lane.run(lost))
    await lost.output.began.wait()
    client.api.kill(containers()[0]["Id"])
    assert (await running).error.code == "container_lost"
    assert await said("ls -A") == "ballast\n"


@pytest.mark.parametrize("harm", ["deleted", "emptied"])
async def test_a_job_finds_its_files_after_harm_to_the_cache(said, tmp_path, harm):
    await said("true", committed=BALLAST)
    (manifest,) = tmp_path.glob("checkouts/*.manifest")
    shutil.rmtree(manifest.parent) if harm == "deleted" else manifest.write_bytes(b"")
    assert await said("ls") == "ballast\n"


async def test_ignored_and_cached_paths_are_named_and_not_sent(lane, attempt, said, store, name):
    code = """
        mkdir -p web/node_modules/m/__pycache__ __pycache__ kept/node_modules stray/node_modules
        echo m > web/node_modules/m/f; touch __pycache__/f kept/node_modules/new
    """
    outcome = await lane.run(await attempt(code, committed={"kept/node_modules/old": "x"}))
    assert sorted(outcome.changes) == ["kept/node_modules/new", "stray", "web"]
    assert outcome.uncommitted == {
        "__pycache__": "ignored",
        "stray/node_modules": "cached",
        "web/node_modules": "cached",
    }
    await commit(store, name, {"web": DIRECTORY})
    assert await said("ls; cat web/node_modules/m/f") == "kept\nweb\nm\n"
    assert await said("ls web", principal="other") == ""
    await commit(store, name, {"web/node_modules/committed": "x"})
    assert await said("ls web/node_modules") == "committed\n"


async def test_only_a_job_that_commits_changes_the_cache(lane, attempt, said):
    await said("mkdir .venv node_modules; echo 1 | tee .venv/f > node_modules/f")
    await said("touch .venv/added", updates_cache=False)
    await said("true", files={".venv/own": "x"})
    stopped = await attempt("touch .venv/late; echo 2 > node_modules/f; echo going; sleep 600")
    running = asyncio.create_task(lane.run(stopped))
    await stopped.output.began.wait()
    stopped.cancelled.set_result(None)
    await running
    assert await said("find . -mindepth 1; cat .venv/f") == "./.venv\n./.venv/f\n1\n"


async def test_a_concurrent_job_gets_a_copy_of_the_cache(lane, attempt, said):
    await said("mkdir .venv node_modules; echo 1 | tee .venv/f > node_modules/f; ln -s f .venv/l")
    busy = await attempt("touch .venv/new other; echo 2 > node_modules/f; echo going; sleep 600")
    running = asyncio.create_task(lane.run(busy))
    await busy.output.began.wait()
    assert await said("ls -A . .venv; cat .venv/l; echo 3 > .venv/f") == (
        ".:\n.venv\n\n.venv:\nf\nl\n1\n"
    )
    busy.cancelled.set_result(None)
    await running
    assert await said("cat .venv/f") == "3\n"


async def test_cached_paths_outlast_the_worker_until_they_go_unused(
    attempt, tmp_path, owner, volumes, monkeypatch
):
    jobs = [
        await attempt("mkdir web/node_modules; touch left", committed={"web/index": "x"}),
        await attempt("find . -mindepth 1 | sort"),
    ]
    for job in jobs:
        async with open_heavy_lane(cache_dir=tmp_path, owner=owner) as lane:
            await lane.run(job)
    assert jobs[1].output.stdout == "./web\n./web/index\n./web/node_modules\n"
    assert len(volumes()) == 1
    monkeypatch.setattr("heavy_runtime.checkout_shelf.CACHE_KEPT_S", 0)
    async with open_heavy_lane(cache_dir=tmp_path, owner=owner):
        pass
    assert (volumes(), list(tmp_path.glob("checkouts/twolane-*"))) == ([], [])


async def test_past_the_bound_the_longest_unused_cache_goes(said, monkeypatch):
    monkeypatch.setattr("heavy_runtime.checkout_shelf._MOST_BYTES", 1500)
    for principal in ("early", "late"):
        await said("mkdir .venv; truncate -s 1000 .venv/f", principal=principal)
    assert await said("ls -A", principal="early") == ""
    assert await said("ls -A", principal="late") == ".venv\n"
