"""Random work on workspaces, against plain folders."""

import random
import shutil
import subprocess
import sys

import pytest

import twolane
from tests.support.folders import tree_of
from tests.support.service import Service

# The same program runs as a job and on the reference folder, and may fail in the same way.
ACTIONS = [
    "os.makedirs(os.path.dirname(a) or '.', exist_ok=True); open(a, 'w').write(text)",
    "open(a, 'a').write(text * 3000)",
    "os.makedirs(a)",
    "os.rename(a, b)",
    "shutil.rmtree(a) if os.path.isdir(a) else os.remove(a)",
    "os.path.isfile(a) and os.chmod(a, 0o755)",
]


def program(chance):
    code = "import contextlib, os, shutil\n"
    for _ in range(4):
        a, b = ("/".join(chance.choices("xyz", k=chance.randint(1, 3))) for _ in range(2))
        code += f"a, b, text = {a!r}, {b!r}, '{chance.random()}'\n"
        code += f"with contextlib.suppress(OSError): {chance.choice(ACTIONS)}\n"
    return code


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_a_workspace_is_a_folder_with_a_past(tmp_path, seed):
    chance, folders = random.Random(seed), (tmp_path / str(number) for number in range(9999))
    (empty := next(folders)).mkdir()
    pasts, oldest = {"w": [empty]}, {"w": 0}

    def step(client, name):
        workspace, past, roll = client.workspace(name), pasts[name], chance.random()
        version = chance.randrange(oldest[name], len(past))
        if roll < 0.08 and tree_of(past[version]):
            workspace.fork(fork := f"w{len(pasts)}", at=version)
            pasts[fork], oldest[fork] = [empty, past[version]], 0
            return
        if roll < 0.12 and len(past) > 1:
            oldest[name] += client.gc(name, keep=3, grace_s=0).commits
            return
        shutil.copytree(past[version if roll < 0.25 else -1], after := next(folders))
        if roll < 0.25:
            commit = workspace.revert(version)
        else:
            subprocess.run([sys.executable, "-c", code := program(chance)], cwd=after, check=True)
            lane = "heavy" if roll > 0.85 else "edge"
            commit = client.run(language="python", code=code, workspace=name, lane=lane).commit
        past += [after] * (tree_of(after) != tree_of(past[-1]))
        assert commit is None or commit.version == len(past) - 1

    for _restart in range(3):
        with Service(tmp_path / "home") as service, twolane.connect_sync(service.url) as client:
            for _ in range(50):
                step(client, chance.choice(sorted(pasts)))
            for name, past in pasts.items():
                for version in range(oldest[name], len(past)):
                    client.workspace(name).get("", copy := next(folders), at=version)
                    assert tree_of(copy) == tree_of(past[version]), (name, version)
