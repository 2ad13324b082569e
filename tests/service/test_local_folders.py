"""`put`, `get` and `run --dir` lose nothing on either side."""

import os
import stat

import pytest

from tests.support.folders import tree_of
from twolane import RequestError

pytestmark = pytest.mark.anyio


@pytest.fixture
def workspace(client, name):
    return client.workspace(name)


@pytest.mark.parametrize(
    ("path", "kind"), [("d", "symlink"), ("f", "symlink"), ("d", "file"), ("f", "directory")]
)
async def test_get_writes_nothing_if_something_is_in_the_way(workspace, tmp_path, path, kind):
    outside, copy = tmp_path / "outside", tmp_path / "copy"
    outside.mkdir()
    copy.mkdir()
    local = copy / path
    makers = {"symlink": lambda: local.symlink_to(outside), "file": local.touch}
    makers.get(kind, local.mkdir)()
    for each in ("a", "d/f", "f"):
        await workspace.write(each, "x")
    before = tree_of(tmp_path)
    with pytest.raises(RequestError, match=f"{path}' is a {kind} here"):
        await workspace.get("", copy)
    assert tree_of(tmp_path) == before


@pytest.mark.parametrize(
    ("here", "there", "after"),
    [(0o600, 0o644, 0o600), (0o666, 0o644, 0o666), (0o640, 0o755, 0o750), (0o710, 0o644, 0o600)],
)
async def test_get_keeps_a_files_mode_but_for_the_executable_bit(
    workspace, tmp_path, here, there, after
):
    file = tmp_path / "f"
    file.write_text("theirs")
    file.chmod(there)
    await workspace.put(file)
    file.write_text("mine")
    file.chmod(here)
    await workspace.get("", tmp_path)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("theirs", after)


@pytest.mark.parametrize(("source", "path"), [("file", "d"), ("", "d/f"), ("", "d/f/under")])
async def test_put_with_delete_keeps_the_kind_of_its_target(workspace, tmp_path, source, path):
    await workspace.write("d/f", "kept")
    (tmp_path / "file").touch()
    with pytest.raises(RequestError, match="Remove it first"):
        await workspace.put(tmp_path / source, path, delete=True)
    assert await workspace.read("d/f") == b"kept"


async def test_put_with_delete_mirrors_what_is_inside_a_folder(workspace, tmp_path):
    for path in ("d/was-directory/f", "d/gone"):
        await workspace.write(path, "")
    (tmp_path / "was-directory").touch()
    await workspace.put(tmp_path, "d", delete=True)
    assert [(each.path, each.kind) for each in await workspace.list("d")] == [
        ("d/was-directory", "file")
    ]


async def test_a_folder_run_spares_what_is_newer_in_the_workspace(service, workspace, tmp_path):
    arguments = "run", "--dir", tmp_path, "-w", workspace.name, "-l", "py", "-c", ""
    (tmp_path / "f").write_text("stale")
    os.utime(tmp_path / "f", (1, 1))
    await workspace.write("f", "newer")
    assert "has a newer 'f'" in service.cli(*arguments).stderr
    assert await workspace.read("f") == b"newer"
    (tmp_path / "f").write_text("newest")
    assert service.cli(*arguments).returncode == 0
    assert await workspace.read("f") == b"newest"


async def test_a_folder_run_brings_back_changes_to_files_that_the_folder_lacked(
    service, workspace, tmp_path
):
    for path in ("only", "gone", "d/e/untouched"):
        await workspace.write(path, "old")
    (tmp_path / "tool.py").write_text(
        "import os; os.remove('gone'); [open(each, 'w').write('new') for each in ('only', 'd/e/f')]"
    )
    ran = service.cli("run", "--dir", tmp_path, "-w", workspace.name, "tool.py")
    assert (ran.returncode, ran.stderr) == (0, "")
    assert set(tree_of(tmp_path, directories=False)) == {"tool.py", "only", "d/e/f"}
