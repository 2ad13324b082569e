import pytest

from twolane import ServiceError
from twolane._home import Home
from twolane_app.configuration import load_configuration


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("TWOLANE_HOME", str(tmp_path))

    def load(data):
        (tmp_path / "twolane.toml").write_bytes(data)
        return load_configuration(Home())

    return load


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(b"\xef\xbb\xbf\r\n[edge]\r\nworkers = 3\r\n") == load(b"[edge]\nworkers = 3")


def test_a_choice_may_be_in_any_letter_case(load):
    text = b"[profiles.a]\nuser = 'Root'\n[[rules]]\nlane = 'EDGE'\nlanguage = 'Python'"
    assert load(text) == load(text.lower())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[profile.a]", "Did you mean `profiles`"),
        ("[profiles.a]\nallowed_hosts = []", "Did you mean `allow_hosts`"),
        ("[profiles.a]\nuser = 'ubuntu'", "one of: root, user"),
        ("[[rules]]\nlane = 'edge'\nlanguage = 'js'", "javascript"),
        ("[egress]\nallow_private = ['http://a']", "not a host"),
        ("[edge]\nworkers = 0", "workers"),
        ("[edge", "cannot be used"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, text, words):
    with pytest.raises(ServiceError, match=words):
        load(text.encode())
