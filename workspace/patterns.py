"""Path patterns: `*`, `?` and `[a-z]` within a name, and `**` for any number of names."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile


def matches(pattern: str, path: str) -> bool:
    parts = pattern.split("/")
    # Most paths fail here, at a cost that does not grow with their depth.
    if not fnmatchcase(path.rpartition("/")[2], parts[-1]):
        return False
    return len(parts) in _positions_after(parts, path)


def may_match_beneath(pattern: str, directory: str) -> bool:
    parts = pattern.split("/")
    return any(position < len(parts) for position in _positions_after(parts, directory))


def fixed_start(pattern: str) -> str:
    """The longest path that every match is, or is beneath."""
    return "/".join(takewhile(lambda part: not set(part) & set("*?["), pattern.split("/")))


def _positions_after(parts: list[str], path: str) -> set[int]:
    """Follows every way of matching at once, so that no pattern takes exponential time."""
    positions = _skipping_stars(parts, [0])
    for name in path.split("/") if path else ():
        advanced = (
            position + (parts[position] != "**")
            for position in positions
            if position < len(parts) and fnmatchcase(name, parts[position])
        )
        positions = _skipping_stars(parts, advanced)
    return positions


def _skipping_stars(parts: list[str], positions: Iterable[int]) -> set[int]:
    reached = set()
    for position in positions:
        reached.add(position)
        while position < len(parts) and parts[position] == "**" and position + 1 not in reached:
            reached.add(position := position + 1)
    return reached
