import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workspace.lines import hunks, merged, patch

texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n"]), max_size=25)


def lines(text):
    return [each.encode() + b"\n" for each in text]


@given(texts, texts)
def test_hunks_turn_the_old_into_the_new(old, new):
    rebuilt = list(old)
    for hunk in reversed(hunks(old, new)):
        rebuilt[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert rebuilt == new
    assert merged(old, old, new) == merged(old, new, old) == b"".join(new)


@settings(max_examples=40)
@given(texts, texts, st.sampled_from([[], [b"no line end"]]))
def test_git_applies_a_patch(tmp_path_factory, old, new, end):
    folder = tmp_path_factory.mktemp("patch")
    (folder / "f").write_bytes(b"".join(old))
    if text := patch(old, new + end):
        subprocess.run(
            ["git", "apply"], input=f"--- a/f\n+++ b/f\n{text}".encode(), cwd=folder, check=True
        )
    assert (folder / "f").read_bytes() == b"".join(new + end)


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        ("Xbcd", "abcY", "XbcY"),
        ("aXcd", "abYd", "aXYd"),
        ("bcd", "abcde", "bcde"),
        ("aXcd", "aYcd", None),
        ("aXcd", "aXcd", None),
        ("abcdX", "abcdX", None),
        ("abXcd", "ad", None),
    ],
)
def test_a_merge_takes_both_unless_they_overlap(ours, theirs, result):
    assert merged(lines("abcd"), lines(ours), lines(theirs)) == (result and b"".join(lines(result)))
