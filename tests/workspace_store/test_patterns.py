import pytest

from workspace.patterns import fixed_start, matches, may_match_beneath


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*.csv", ["a.csv", ".csv"], ["d/a.csv", "a.CSV"]),
        ("**/*.csv", ["a.csv", "d/e/a.csv"], ["a.txt"]),
        ("d/**", ["d", "d/a", "d/e/a"], ["da", "e/d"]),
        ("a/**/**/z", ["a/z", "a/b/c/z"], ["a/z/b"]),
        ("[ab]?", ["a1"], ["c1", "a"]),
        ("**/" * 50 + "*a" * 50 + "b", [], ["/".join(["a" * 100] * 30)]),
    ],
)
def test_what_matches(pattern, matched, unmatched):
    assert [path for path in matched + unmatched if matches(pattern, path)] == matched


def test_a_search_can_skip_what_cannot_match():
    assert fixed_start("out/plots/*.png") == "out/plots"
    assert may_match_beneath("out/*/x", "out/a")
    assert not may_match_beneath("out/*.png", "out/a")
