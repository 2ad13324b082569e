"""Joining two sessions' changes to one memory."""

from difflib import SequenceMatcher
from typing import NamedTuple

_MOST_LINES = 5000  # comparing takes quadratic time at worst


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[str]


def merged(base: str, theirs: str, ours: str) -> str | None:
    """None if they overlap. Where both added lines at one place, theirs come first."""
    if theirs == ours:
        return ours
    old, *sides = (text.splitlines(keepends=True) for text in (base, theirs, ours))
    first, second = (_hunks(old, side) for side in sides)
    hunks = first + [hunk for hunk in second if hunk not in first]
    lines: list[str] = []
    reached = 0
    for hunk in sorted(hunks, key=lambda each: each[:2]):
        if hunk.start < reached:
            return None
        lines += old[reached : hunk.start]
        if hunk.lines and lines and not lines[-1].endswith(("\n", "\r")):
            lines[-1] += "\n"
        lines += hunk.lines
        reached = hunk.end
    return "".join(lines + old[reached:])


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    if new[: len(old)] == old:
        return [_Hunk(len(old), len(old), new[len(old) :])]
    if max(len(old), len(new)) > _MOST_LINES:
        return [_Hunk(0, len(old), new)]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [_Hunk(a, b, new[c:d]) for kind, a, b, c, d in steps if kind != "equal"]
