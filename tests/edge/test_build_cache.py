import pytest

from edge_runtime.build_cache import built


@pytest.mark.parametrize("name", ["module", "checksums.json"])
@pytest.mark.parametrize("left", [None, b"", b"cxde"])
def test_a_damaged_build_is_made_again_and_a_sound_one_is_not(tmp_path, name, left):
    builds = []

    def build(folder):
        builds.append((folder / "module").write_bytes(b"code"))

    file = built(tmp_path, "engine", [], build) / name
    file.unlink() if left is None else file.write_bytes(left)
    for _ in range(2):
        assert (built(tmp_path, "engine", [], build) / "module").read_bytes() == b"code"
    assert len(builds) == 2
