"""What a job hands back beside its output: a handler's value, and the files named by `outputs`."""

import mimetypes
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from router.admission import decode_json
from router.masking import Veil
from router.tickets import Tickets
from twolane import Artifact, Error, RequestError
from twolane._job import MAX_JOB_BYTES
from workspace.entry import Changes, Entry, Kind
from workspace.paths import ancestors_of
from workspace.patterns import fixed_start, matches, may_match_beneath
from workspace.snapshot import Snapshot

NO_VALUE = Error("no_value", "The program ended before its handler returned.")
# Half a character, as left by cutting a JavaScript string, is replaced. Group 1 is what stays.
_SURROGATES = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")
_INLINE_VALUE_BYTES = 64 * 1024
_INLINE_ARTIFACT_BYTES = 96 * 1024  # for all of them
_MAX_ARTIFACTS = 100
_MAX_ARTIFACT_BYTES = 256 << 20
_MAX_LISTING_BYTES = 64 * 1024  # their paths and tickets
# Python's own table, so that the answer does not depend on the worker's host.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".md": "text/markdown",
    ".js": "text/javascript",
    ".jsonl": "application/jsonl",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


async def value_fields(
    value: bytes, veil: Veil | None, attachments: Tickets, principal: str
) -> dict[str, Any]:
    """Raises `RequestError` if the guest's report is not a value."""
    if len(value) > MAX_JOB_BYTES:
        raise RequestError("too_large", f"A value may take {MAX_JOB_BYTES >> 20} MiB as JSON.")
    value = (
        _SURROGATES.sub(lambda found: found[1] or rb"\ufffd", value) if rb"\ud" in value else value
    )
    decoded = decode_json(value, "The handler's value")
    if veil:
        value = msgspec.json.encode(decoded := veil.mask.json(decoded))
    if len(value) <= _INLINE_VALUE_BYTES:
        return {"value": decoded}
    return {"value_blob": attachments.issue(principal, await attachments.blobs.write(value))}


async def artifact_fields(
    patterns: list[str],
    snapshot: Snapshot,
    changes: Changes,
    veil: Veil | None,
    attachments: Tickets,
    principal: str,
) -> dict[str, Any]:
    patterns = [f"{pattern}/**" for pattern in patterns]  # a directory stands for all in it
    found = dict(each for pattern in patterns for each in _matching(pattern, snapshot, changes))
    artifacts: list[Artifact] = []
    inline_room, room, listing_room = (
        _INLINE_ARTIFACT_BYTES,
        _MAX_ARTIFACT_BYTES,
        _MAX_LISTING_BYTES,
    )
    for path in sorted(found):
        content = found[path].content
        listed = len(msgspec.json.encode((path, attachments.issue(principal, content).tickets)))
        if len(artifacts) == _MAX_ARTIFACTS or content.size > room or listed > listing_room:
            continue
        room, listing_room = room - content.size, listing_room - listed
        if veil and path not in changes:  # what the job wrote was masked as it was stored
            content = await veil.contents.write(snapshot.contents.stream(content))
        extension = posixpath.splitext(path)[1].lower()
        media_type = _MEDIA_TYPES.get(extension, "application/octet-stream")
        artifact = Artifact(path=path, media_type=media_type, size=content.size)
        if content.size <= inline_room:
            whole = artifact.holding(await snapshot.contents.read(content))
            if (size := len(msgspec.json.encode(whole.content))) <= inline_room:
                inline_room -= size
                artifacts.append(whole)
                continue
        copy = await attachments.blobs.write_as_chunks(snapshot.contents.stream(content))
        artifacts.append(msgspec.structs.replace(artifact, blob=attachments.issue(principal, copy)))
    return {"artifacts": artifacts, "artifacts_omitted": len(found) - len(artifacts)}


def _matching(pattern: str, snapshot: Snapshot, changes: Changes) -> Iterator[tuple[str, Entry]]:
    """Among the files as the job left them."""
    for path, entry in changes.items():
        if entry and entry.kind is Kind.FILE and matches(pattern, path):
            yield path, entry
    start = fixed_start(pattern)
    pending = [(start, snapshot.entry(start))]
    while pending:
        path, entry = pending.pop()
        if entry is None or _is_gone(path, changes):
            continue
        if entry.kind is Kind.FILE and path not in changes and matches(pattern, path):
            yield path, entry
        elif entry.kind is Kind.DIRECTORY and may_match_beneath(pattern, path):
            children = snapshot.children(path).items()
            pending += [(posixpath.join(path, name), child) for name, child in children]


def _is_gone(path: str, changes: Changes) -> bool:
    replacements = (changes[each] for each in (path, *ancestors_of(path)) if each in changes)
    return any(each is None or each.kind is not Kind.DIRECTORY for each in replacements)
