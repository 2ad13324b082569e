"""Files go into a container, and changes come out."""

import hashlib

import pytest

from tests.support.attempts import attempt_for, entry_of
from twolane import Status
from workspace.entry import DIRECTORY, Entry, Kind

pytestmark = pytest.mark.anyio


async def test_every_kind_of_entry_goes_in_and_nothing_comes_back(run, store):
    script = Entry(Kind.FILE, await store.blobs.write(b"#!/bin/sh\necho ran"), executable=True)
    committed = {
        "résumé 数据 🙂.txt": "é\n",
        "bin/tool": script,
        "link": Entry.symlink(b"bin/tool"),
        "hollow": DIRECTORY,
        "blank": "",
    }
    code = "cat r*; ./link; stat -c '%n %F %U' hollow blank; cat laid/in; touch blank laid/in"
    outcome, output = await run("shell", code, committed=committed, files={"laid/in": "laid"})
    assert output.stdout == "é\nran\nhollow directory user\nblank regular empty file user\nlaid"
    assert outcome.changes == {}


async def test_every_kind_of_change_comes_out(run, store):
    committed = dict.fromkeys(
        ["p/q/r", "gone/a/b", "file", "folder/x", "mode", "same-size", "piped", "kept"], "old"
    )
    code = """set -e
        printf +more >> p/q/r; mv p/q p/moved; rm -r gone
        rm file; mkdir file; rm -r folder; printf new > folder
        chmod +x mode; ln -s /etc/passwd link; mkdir -p empty/inner; rm piped; mkfifo piped
        touch -r same-size /tmp/time; printf new > same-size; touch -r /tmp/time same-size
        mkdir shut; printf new > shut/in; chmod 000 shut/in shut .
    """
    outcome, output = await run("shell", code, committed=committed)
    new = await entry_of(store, "new")
    assert output.stderr == ""
    assert outcome.changes == {
        "p/q": None,
        "p/moved": DIRECTORY,
        "p/moved/r": await entry_of(store, "old+more"),
        "gone": None,
        "file": DIRECTORY,
        "folder": new,
        "mode": Entry(Kind.FILE, await store.blobs.write(b"old"), executable=True),
        "link": Entry.symlink(b"/etc/passwd"),
        "empty": DIRECTORY,
        "empty/inner": DIRECTORY,
        "piped": None,
        "same-size": new,
        "shut": DIRECTORY,
        "shut/in": new,
    }


async def test_a_file_larger_than_the_containers_memory_goes_out_and_in(run, store):
    budget = {"memory_bytes": 16 << 20}
    code = "head -c 50000000 /dev/urandom | tee big | sha256sum"
    written, output = await run("shell", code, budget=budget)
    stored = await store.blobs.read(written.changes["big"].content)
    assert output.stdout == f"{hashlib.sha256(stored).hexdigest()}  -\n"

    # What is sent in does not count as written.
    budget["write_bytes"] = 1 << 20
    read, again = await run("shell", "sha256sum <big", committed=written.changes, budget=budget)
    assert (read.status, again.stdout) == (Status.SUCCEEDED, output.stdout)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (r"open(b'bad\xff', 'w').write('x' * 9000)", "not valid UTF-8"),
        ("for _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)", "too long"),
    ],
)
async def test_a_path_that_no_workspace_holds_is_named_and_left_out(run, code, cause):
    outcome, _ = await run("python", f"import os\nopen('good', 'w').write('x' * 10000)\n{code}")
    assert (outcome.status, outcome.error.code) == (Status.SUCCEEDED, "invalid_path")
    assert cause in outcome.error.message
    assert outcome.changes["good"].content.size == 10000
    assert all(len(path.encode()) <= 4000 for path in outcome.changes)


async def test_a_writer_left_in_the_background_gives_a_consistent_tree(run):
    code = """
        mkfifo /tmp/going
        setsid bash -c 'for ((i = 0; ; i++)); do
            mkdir -p a/$i/c; echo x > a/$i/c/f; ((i == 3)) && echo > /tmp/going; done' &
        read < /tmp/going
    """
    outcome, _ = await run("shell", code)
    assert outcome.status is Status.SUCCEEDED
    assert "a/3/c/f" in outcome.changes
    parents = {path.rpartition("/")[0] for path in outcome.changes} - {""}
    assert all(outcome.changes[parent] == DIRECTORY for parent in parents)


async def test_changes_that_are_not_kept_are_not_collected(lane, store):
    attempt = await attempt_for(store, "shell", "echo x > file")
    attempt.keeps_changes = False
    outcome = await lane.run(attempt)
    assert (outcome.status, outcome.changes) == (Status.SUCCEEDED, {})
