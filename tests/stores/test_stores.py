"""What any release stored opens, whole, in this one."""

from pathlib import Path

import pytest

import twolane
from tests.stores.make_store import LARGE
from tests.support.service import Service


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda it: it.name
)
def test_a_stored_home_opens(tmp_path, archive):
    service = Service(tmp_path, "--lanes", "edge")
    assert service.cli("restore", archive).returncode == 0
    with service, twolane.connect_sync(service.url) as client:
        main = client.workspace("main")
        assert [(each.name, each.version) for each in client.workspaces()] == [
            ("copy", 1),
            ("main", 5),
        ]
        assert [(each.path, each.kind, each.executable) for each in main.list()] == [
            ("empty", "directory", False),
            ("large", "file", True),
            ("link", "symlink", False),
            ("notes", "directory", False),
        ]
        assert client.workspace("copy").read("large") == main.read("large", at=4) == LARGE
        assert [span.commit and span.commit.labels for span in main.blame("notes/a.txt")] == [
            None,
            {"step": "1"},
        ]
        assert (client.result("kept").commit.version, client.logs("kept")) == (
            5,
            b"y" * 200_000 + b"\n",
        )
        assert (main.apply("stopped").version, main.read("late")) == (6, b"x" * 5000)
        assert [each.job for each in client.audit(event="job")] == ["stopped", "kept"]
        password = client.keys.show("reader").password
        with twolane.connect_sync(
            f"nats://reader:{password}@{service.url.rpartition('@')[2]}"
        ) as reader:
            code = "import os; print(os.listdir(), len(os.environ['TOKEN']))"
            result = reader.run(language="python", code=code, workspace="main", secrets=["TOKEN"])
        assert result.stdout == "['notes'] 17\n"
