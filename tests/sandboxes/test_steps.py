import random

import pytest

import twolane
from tests.support.service import new_name
from twolane import RequestError

pytestmark = pytest.mark.anyio


def paths_in(step):
    return [(each.kind, each.path) for each in step.commit.changes] if step.commit else []


async def write_uncommitted(sandbox, script):
    """From a process that stays, so that no step follows the writing."""
    process = await sandbox.start(f"{script}; touch /tmp/$$; exec sleep 1000")
    while not [
        each for each in await sandbox.files.list("/tmp") if each.path == f"/tmp/{process.pid}"
    ]:
        pass


async def test_each_step_commits_under_the_sandboxs_name(client, sandbox, name):
    first = await sandbox.run("mkdir d; echo 1 > d/a; ln -s d/a link; echo x > /tmp/elsewhere")
    idle = await sandbox.run("cat /home/user/link; touch d/a")
    last = await sandbox.files.write("/home/user/d/a", "2\n")
    assert paths_in(first.step) == [("added", "d/a"), ("added", "link")]
    assert (idle.stdout, idle.step.commit) == ("1\n", None)
    (span,) = await client.workspace(name).blame("d/a")
    assert (span.commit.job, span.commit.labels) == (last.id, {"sandbox": sandbox.id, "step": "3"})

    await client.workspace(name).revert(job=last.id)
    assert await sandbox.files.read("d/a") == b"1\n"


async def test_jobs_and_a_sandbox_see_each_other(client, sandbox, name):
    await sandbox.files.write("n", "20")
    job = await client.run(
        language="python",
        code="n = int(open('n').read()); open('n', 'w').write(str(n + 1))",
        workspace=name,
    )
    assert job.lane == "edge"
    assert (await sandbox.run("echo $(( $(cat n) * 2 )) > n; cat n")).stdout == "42\n"
    assert await client.workspace(name).read("n") == b"42\n"


async def test_a_clash_is_set_aside_and_the_rest_commits(client, sandbox, name):
    workspace = client.workspace(name)
    await write_uncommitted(sandbox, "echo mine > f; echo also > g")
    await workspace.write("f", "theirs\n")
    await workspace.write("h", "new\n")

    result = await sandbox.run("cat f h")
    assert result.stdout == "mine\nnew\n"
    (aside,) = result.step.set_aside
    assert (aside.path, await workspace.read("f"), await workspace.read("g")) == (
        "f",
        b"theirs\n",
        b"also\n",
    )

    await workspace.apply(aside.step, force=True)
    assert await workspace.read("f") == b"mine\n"
    again = await sandbox.run("echo more >> f")
    assert (paths_in(again.step), again.step.set_aside) == ([("modified", "f")], [])


async def test_a_directory_that_another_removed_keeps_what_is_uncommitted(client, sandbox, name):
    await sandbox.run("mkdir d; touch d/old")
    await write_uncommitted(sandbox, "echo new > d/new")
    await client.workspace(name).remove("d")
    result = await sandbox.run("ls d")
    assert (result.stdout, [each.path for each in result.step.set_aside]) == ("new\n", ["d/new"])
    assert ("added", "d/later") in paths_in((await sandbox.run("touch d/later")).step)


async def test_a_background_process_commits_when_it_ends(client, sandbox, name):
    await sandbox.start("echo done > f")
    commits = client.workspace(name).watch(after=0)
    assert (await anext(commits)).labels["sandbox"] == sandbox.id
    await commits.aclose()


async def test_what_is_left_out_is_named_once_and_the_end_commits_the_rest(client, sandbox, name):
    step = (
        await sandbox.run("mkdir -p node_modules/x ~/.cache; echo pw > ~/.git-credentials")
    ).step
    assert step.commit is None
    assert [each.path for each in step.uncommitted] == [
        ".cache",
        ".git-credentials",
        "node_modules",
    ]
    assert (await sandbox.commit()).uncommitted == []
    await write_uncommitted(sandbox, "echo last > f")
    await sandbox.kill()
    assert await client.workspace(name).read("f") == b"last\n"


async def test_random_changes_from_both_sides_leave_the_same_tree(client, sandbox, name):
    chance, listing = (
        random.Random(7),
        "find . -mindepth 1 -printf '%p %y %l\\n' | sort; grep -r . | sort",
    )
    for number in range(30):
        path, other = ("/".join(chance.choices("ab", k=chance.randint(1, 3))) for _ in range(2))
        script = chance.choice(
            [f"rm -rf {path}; mkdir -p $(dirname {path}); echo {number} > {path}"] * 3
            + [f"rm -rf {path}", f"mv {path} {other}", f"rm -f {path}; mkdir -p {path}"]
        )
        if chance.random() < 0.3:
            await client.run(language="shell", code=script, workspace=name)
        else:
            assert (await sandbox.run(script)).step.set_aside == []
    committed = await client.run(language="shell", code=listing, workspace=name)
    assert (await sandbox.run(listing)).stdout == committed.stdout != ""


async def test_a_secret_is_masked_and_never_committed(client, name):
    await client.secrets.set("SANDBOX_TOKEN", 'pass"word-1')
    async with await client.sandboxes.create(workspace=name, secrets=["SANDBOX_TOKEN"]) as sandbox:
        result = await sandbox.run('echo "$SANDBOX_TOKEN" | tee leak; touch fine')
        assert (result.stdout, await sandbox.files.read("leak")) == ("***\n", b"***\n")
        assert paths_in(result.step) == [("added", "fine")]
        assert [(each.path, each.reason) for each in result.step.uncommitted] == [
            ("leak", "holds_secret")
        ]
        with pytest.raises(RequestError, match="secrets"):
            await sandbox.snapshot()


async def test_a_principal_has_only_its_grants_and_its_own_sandboxes(
    service, client, sandbox, name
):
    await sandbox.run("mkdir in out; echo 1 > in/a; echo 2 > hidden")
    key = await client.keys.add(f"k{new_name()}", read=[f"{name}:in"], write=[f"{name}:out"])
    async with twolane.connect(service.url_for(key)) as limited:
        assert await limited.sandboxes.list() == []
        with pytest.raises(RequestError, match="no sandbox"):
            await limited.sandboxes.get(sandbox.id).run("true")
        for more in ({"workspace": new_name()}, {"profile": "rooted"}, {"allow_hosts": ["a.test"]}):
            with pytest.raises(RequestError) as refusal:
                await limited.sandboxes.create(**more)
            assert refusal.value.code == "not_permitted"

        async with await limited.sandboxes.create(workspace=name) as own:
            result = await own.run("ls; echo mine > in/a; echo 3 > out/b")
            assert (result.stdout, paths_in(result.step)) == ("in\nout\n", [("added", "out/b")])
            assert [(each.path, each.reason) for each in result.step.uncommitted] == [
                ("in/a", "denied")
            ]
            await sandbox.files.write("in/a", "newer")
            assert await own.files.read("in/a") == b"mine\n"
        async with await limited.sandboxes.create() as own:
            workspace = (await own.files.write("f", "x")).commit.workspace
        assert await limited.workspace(workspace).read("f") == b"x"


async def test_deleting_its_workspace_ends_a_sandboxs_container(client, sandbox, name):
    await sandbox.files.write("f", "x")
    await client.gc(name, keep=0)
    await client.workspace(name).write("g", "y")
    await client.gc(name, keep=0)
    assert await sandbox.files.read("g") == b"y"
    await client.workspace(name).delete()
    with pytest.raises(twolane.TwolaneError, match="workspace was deleted"):
        await sandbox.run("true")
