"""Text compared by line: differences, patches and three-way merges."""

from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz.distance import Indel

from workspace.entry import Entry, Kind
from workspace.snapshot import ContentStore

MAX_TEXT_BYTES = 4 << 20
_MAX_COMPARISONS = 30_000**2  # past this, all between the common start and end counts as changed
_CONTEXT = 3


class Hunk(NamedTuple):
    """The old lines `start` to `end` became the new lines `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


async def lines_of(entry: Entry | None, contents: ContentStore) -> list[bytes] | None:
    """None unless it is a text file of a size worth comparing."""
    if entry is None or entry.kind is not Kind.FILE or entry.content.size > MAX_TEXT_BYTES:
        return None
    data = await contents.read(entry.content)
    if b"\0" in data:
        return None
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + [last] * bool(last)


def hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    numbers: dict[bytes, int] = {}
    before, after = (
        [numbers.setdefault(line, len(numbers)) for line in each] for each in (old, new)
    )
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if before[n] != after[n]), shortest)
    tail = next((n for n in range(shortest - head) if before[~n] != after[~n]), shortest - head)
    if (len(old) - head - tail) * (len(new) - head - tail) > _MAX_COMPARISONS:
        return [Hunk(head, len(old) - tail, head, len(new) - tail)]
    found, start, new_start = [], 0, 0
    for same in Indel.editops(before, after).as_matching_blocks():  # the last is empty, at the end
        if (start, new_start) != (same.a, same.b):
            found.append(Hunk(start, same.a, new_start, same.b))
        start, new_start = same.a + same.size, same.b + same.size
    return found


def merged(base: list[bytes], ours: list[bytes], theirs: list[bytes]) -> bytes | None:
    """None if two hunks overlap, even equal ones: two jobs that each add one must not make one."""
    changes = sorted(
        (hunk.start, hunk.end, side[hunk.new_start : hunk.new_end])
        for side in (ours, theirs)
        for hunk in hunks(base, side)
    )
    lines: list[bytes] = []
    done, after_insertion = 0, False
    for number, (start, end, replacement) in enumerate(changes):
        touches = number > 0 and start == done and (after_insertion or start == end)
        if start < done or touches:
            return None
        lines += base[done:start] + replacement
        done, after_insertion = end, start == end
    return b"".join(lines + base[done:])


def patch(old: list[bytes], new: list[bytes]) -> str:
    """The hunks of a unified diff."""
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, new):
        if not groups or hunk.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    return b"".join(line for group in groups for line in _shown(group, old, new)).decode(
        errors="replace"
    )


def _shown(group: list[Hunk], old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    lead, trail = min(_CONTEXT, group[0].start), min(_CONTEXT, len(old) - group[-1].end)
    done = group[0].start - lead
    spans = (done, group[-1].end + trail), (group[0].new_start - lead, group[-1].new_end + trail)
    yield b"@@ -%b +%b @@\n" % tuple(
        b"%d,%d" % (start + (end > start), end - start) for start, end in spans
    )
    for hunk in group:
        yield from _marked(b" ", old[done : hunk.start])
        yield from _marked(b"-", old[hunk.start : hunk.end])
        yield from _marked(b"+", new[hunk.new_start : hunk.new_end])
        done = hunk.end
    yield from _marked(b" ", old[done : done + trail])


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + b"\n\\ No newline at end of file\n" * (not line.endswith(b"\n"))
