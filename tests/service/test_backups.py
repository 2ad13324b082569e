import pytest

from tests.support.service import Service


@pytest.mark.parametrize(
    ("place", "words"),
    [("", "not a regular file"), ("absent/b.tar", "no folder"), ("identity.json", "part of")],
)
def test_a_backup_checks_its_destination(service, place, words):
    assert words in service.cli("backup", service.home / place).stderr


def test_a_backup_and_a_restore_keep_the_files_that_they_find(service, tmp_path):
    (tmp_path / "b.tar.partial").write_text("another's")
    assert service.cli("backup", tmp_path / "b.tar").returncode == 0
    assert sorted(each.name for each in tmp_path.iterdir()) == ["b.tar", "b.tar.partial"]
    new = Service(tmp_path / "new", config="# mine")
    assert "twolane.toml.before-restore-1" in new.cli("restore", tmp_path / "b.tar").stdout
    assert (new.home / "twolane.toml.before-restore-1").read_text() == "# mine"
