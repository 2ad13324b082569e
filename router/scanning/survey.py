"""Scans a program and the job's own files that it imports."""

from collections import deque
from collections.abc import AsyncGenerator

import anyio.to_thread

from router.lane import Gaps, Program
from router.scanning import javascript, python
from router.scanning.sighting import Scanner, Sighting
from twolane._job import Language
from workspace.entry import Kind
from workspace.snapshot import Snapshot

_SCANNERS: dict[Language, Scanner] = {
    "python": python.scan,
    "javascript": javascript.scan,
    "typescript": javascript.scan,
}
# Scanning is not metered, so it is bounded, and all but a short file is scanned in a thread.
_MAX_FILES = 32
_MAX_BYTES = 128 * 1024
_SHORT_BYTES = 4 * 1024


async def survey(
    language: Language, program: Program, snapshot: Snapshot, gaps: Gaps, *, only_sure: bool
) -> AsyncGenerator[Sighting, None]:
    """What the edge lacks, in the order in which it is met."""
    scan, seen, room = _SCANNERS.get(language), {program.path}, _MAX_BYTES - len(program.source)
    pending = deque([(program.path, program.source, True)] if room >= 0 else [])
    while scan and pending:
        path, source, reached = pending.popleft()
        found = scan(source, path, program.path, snapshot, gaps)
        is_short = len(source) <= _SHORT_BYTES
        for sighting in (
            found if is_short else await anyio.to_thread.run_sync(list[Sighting], found)
        ):
            sure = reached and sighting.sure
            if only_sure and not sure:
                continue
            if sighting.file is None:
                yield Sighting(sure, need=sighting.need)
            elif sighting.file not in seen and len(seen) < _MAX_FILES:
                seen.add(sighting.file)
                entry = snapshot.entry(sighting.file)
                if entry and entry.kind is Kind.FILE and entry.content.size <= room:
                    room -= entry.content.size
                    pending.append(
                        (sighting.file, await snapshot.contents.read(entry.content), sure)
                    )
