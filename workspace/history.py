"""A workspace's commits, and which of them wrote each line of a file."""

from collections.abc import Iterator
from datetime import UTC, datetime

import anyio.to_thread
from msgspec import Struct

from twolane import BlameSpan, LogEntry, RequestError
from workspace.edits import summarise
from workspace.entry import Entry
from workspace.index import CommitHead
from workspace.lines import MAX_TEXT_BYTES, hunks, lines_of
from workspace.record import Edit, Effect
from workspace.snapshot import ContentStore
from workspace.version import Version


class Filter(Struct, frozen=True, kw_only=True):
    path: str = ""
    job: str | None = None
    labels: dict[str, str] = {}


def timestamp(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")


def commits(newest: Version, after: int, wanted: Filter) -> Iterator[LogEntry]:
    """Newest first. A commit of which the reader may see nothing is left out."""
    within = f"{wanted.path}/"
    for head in newest.shelf.commits(newest.number, after):
        if (
            wanted.job in (None, head.author.job)
            and wanted.labels.items() <= head.author.labels.items()
        ):
            edits = edits_of(newest.at(head.version))
            if edits := [
                edit for edit in edits if not wanted.path or f"{edit.path}/".startswith(within)
            ]:
                yield _log_entry(head, edits)


def edits_of(version: Version) -> list[Edit]:
    edits = version.shelf.edits_between(version.number - 1, version.number)
    return [edit for edit in edits if version.scope.allows(edit.path)]


async def blame(
    version: Version, oldest: int, path: str, contents: ContentStore
) -> list[BlameSpan]:
    """It follows a file through renames. Commits up to `oldest` are no longer kept."""
    entry = version.entry(path)
    if entry is None:
        raise RequestError("unknown_path", f"There is no {path!r} in version {version.number}.")
    if (lines := await lines_of(entry, contents)) is None:
        message = f"{path!r} is not a text file of up to {MAX_TEXT_BYTES >> 20} MiB. Try its log."
        raise RequestError("not_text", message)
    written_in = [0] * len(lines)
    open_lines = dict(enumerate(range(len(lines))))  # where each is in `newer`, and in the file
    newer, through = lines, version.number
    while open_lines and (changed := version.shelf.last_change(path, through) or 0) > oldest:
        path, earlier = _predecessor(version.at(changed), path)
        older = await lines_of(earlier, contents) or []
        kept = await anyio.to_thread.run_sync(_places_in, older, newer)
        for place in open_lines.keys() - kept.keys():
            written_in[open_lines[place]] = changed
        open_lines = {kept[place]: line for place, line in open_lines.items() if place in kept}
        newer, through = older, changed - 1
    return _spans(version, lines, written_in)


def _predecessor(version: Version, path: str) -> tuple[str, Entry | None]:
    before, entry = version.at(version.number - 1), version.entry(path)
    if (earlier := before.entry(path)) or entry is None:
        return path, earlier
    for edit in edits_of(version):
        gone = before.entry(edit.path) if edit.effect is Effect.DELETED else None
        if gone and gone.content == entry.content:
            return edit.path, gone
    return path, None


def _places_in(older: list[bytes], newer: list[bytes]) -> dict[int, int]:
    """Where each unchanged line of `newer` was in `older`."""
    places: dict[int, int] = {}
    done = new_done = 0
    for start, end, new_start, new_end in [*hunks(older, newer), (len(older), 0, len(newer), 0)]:
        places.update(zip(range(new_done, new_start), range(done, start), strict=True))
        done, new_done = end, new_end
    return places


def _spans(version: Version, lines: list[bytes], written_in: list[int]) -> list[BlameSpan]:
    heads = {each: next(version.shelf.commits(each, each - 1)) for each in set(written_in) - {0}}
    spans: list[BlameSpan] = []
    for number, (line, commit) in enumerate(zip(lines, written_in, strict=True)):
        if not number or commit != written_in[number - 1]:
            entry = _log_entry(heads[commit], []) if commit else None
            spans.append(BlameSpan(first_line=number + 1, lines=[], commit=entry))
        spans[-1].lines.append(line.decode(errors="replace").removesuffix("\n"))
    return spans


def _log_entry(head: CommitHead, edits: list[Edit]) -> LogEntry:
    changes, total = summarise(edits)
    return LogEntry(
        version=head.version,
        time=timestamp(head.time_s),
        principal=head.author.principal,
        job=head.author.job,
        lane=head.author.lane,
        labels=head.author.labels,
        action=head.author.action,
        changes=changes,
        changes_total=total,
    )
