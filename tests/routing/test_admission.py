import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.admission import parse_job
from twolane import Job, RequestError
from workspace.paths import clean_path

TINY = {"language": "python", "code": ""}
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def parse(**fields):
    return parse_job(json.dumps(TINY | fields).encode(), "j")


@given(st.dictionaries(st.sampled_from(Job.__struct_fields__), json_values, max_size=3))
def test_any_fields_give_a_job_or_a_refusal(fields):
    with suppress(RequestError):
        assert parse(**fields).id == "j"


@given(st.binary())
def test_any_bytes_give_a_refusal(data):
    with pytest.raises(RequestError):
        parse_job(data, "j")


@given(st.text("ab./\\\0 ", max_size=12))
def test_a_clean_path_stays_inside_and_is_its_own_spelling(typed):
    with suppress(RequestError):
        path = clean_path(typed)
        assert not path or not {"", ".", ".."} & set(path.split("/"))
        assert clean_path(path) == path


def test_spellings_of_one_job_are_equal():
    typed = {"language": " JS", "file": "/workspace/./a.js", "lane": "AUTO", "workspace": None}
    plain = {"language": "javascript", "file": "a.js", "id": "j"}
    with_mark = b"\xef\xbb\xbf" + json.dumps(typed).encode() + b"\r\n"
    assert parse_job(with_mark, "j") == parse_job(json.dumps(plain).encode(), "j")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"timeout_s": 1}, "limits.timeout_s"),
        ({"limits": {"memory": 1}}, "'memory_mb'"),
        ({"limits": {"cpu_ms": 0}}, "more than 0"),
        ({"limits": {"timeout_s": 1e6}}, "at most 86400"),
        ({"limits": {"memory_mb": 256}, "lane": "edge"}, "at most 128 at the edge"),
        ({"file": "a.py"}, "not both"),
        ({"args": "x"}, "args"),
        ({"args": ["\0"]}, "NUL"),
        ({"env": {"A=B": ""}}, "A=B"),
        ({"files": {"a": "", "./a": ""}}, "twice"),
        ({"files": {"a": "", "a/b": ""}}, "a file and a folder"),
        ({"at": 1}, "workspace"),
        ({"id": "other"}, "subject"),
        ({"labels": {"a": "x" * 9000}}, "labels"),
    ],
)
def test_a_refusal_names_its_cause(fields, words):
    with pytest.raises(RequestError) as raised:
        parse(**fields)
    assert words in raised.value.message
