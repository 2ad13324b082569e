"""Folders into a workspace and out of one, sending only what differs."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from twolane._channel import encoded, hash_in
from twolane._errors import RequestError
from twolane._local_files import LocalFile, holds, local_files, place_file, remove_file
from twolane._messages import StoredFile, WriteRequest
from twolane._remote import Remote
from twolane._result import Blob, Commit

_MANIFEST_BYTES = 60 << 20  # a folder whose names and small files take more needs several commits


async def put(
    remote: Remote,
    source: Path,
    path: str,
    labels: Mapping[str, str],
    *,
    delete: bool,
    skip: frozenset[str] = frozenset(),
) -> Commit | None:
    """`skip` has the names of folders to leave alone on both sides."""
    if not source.is_dir() and (not path or path.endswith("/") or path == "."):
        path = posixpath.join(path, source.name)
    found = local_files(source, skip)
    there = await remote.everything_at(path)
    root = posixpath.normpath(f"/{path.removeprefix('/workspace/')}").lstrip("/") if there else path
    known = {hash_in(ticket): ticket for file in there.values() for ticket in file.content.tickets}
    files: dict[str, StoredFile | None] = {}
    commit, room = None, _MANIFEST_BYTES

    async def send() -> Commit | None:
        return (
            await remote.commit("write", WriteRequest, labels, files=files, replace=delete)
            or commit
        )

    for relative, each in found:
        if room < 0:
            commit, files, room = await send(), {}, _MANIFEST_BYTES
        inside = posixpath.join(root, relative) if relative else root
        if (file := await _uploaded(remote, each, known)) != there.pop(inside, None):
            files[inside] = file
            room -= len(encoded((inside, file)))
    if delete:
        files |= {gone: None for gone in there if skip.isdisjoint(gone.split("/"))}
    return await send()


async def _uploaded(remote: Remote, local: LocalFile, known: dict[str, str]) -> StoredFile:
    if local.kind != "file":
        return StoredFile(local.kind, Blob(size=len(local.target), inline=local.target))
    with local.path.open("rb") as opened:
        return StoredFile(
            "file", await remote.channel.upload(opened, "put", known), local.executable
        )


async def get(remote: Remote, path: str, target: Path, at: int | None) -> None:
    top = await remote.listing(path, at)
    if top.file.kind != "directory" and target.is_dir():
        target /= posixpath.basename(top.path)
    (target if top.file.kind == "directory" else target.parent).mkdir(parents=True, exist_ok=True)
    async for found, file in remote.walk(top):
        inside = target / found.removeprefix(top.path).lstrip("/")
        if not holds(inside, file):
            await place_file(inside, file, remote.channel.download(file.content))


async def bring_back(remote: Remote, folder: Path, commit: Commit) -> None:
    """Make a commit's changes in a local folder, never over what was changed there meanwhile."""
    changes = [each async for each in remote.changes(commit.version - 1, commit.version)]
    kept = []
    for change in reversed(changes):  # children first
        local = folder / change.path
        if local.parent.resolve() != folder.resolve() / posixpath.dirname(change.path):
            kept += [change.path] * (change.before is not None)  # a link is in the way
        elif not holds(local, change.before) and not holds(local, change.after):
            kept.append(change.path)
        elif change.before and (change.after is None or change.after.kind != change.before.kind):
            remove_file(local)
    for change in changes:
        local = folder / change.path
        is_clear = not any(f"{change.path}/".startswith(f"{each}/") for each in kept)
        if change.after and is_clear and not holds(local, change.after):
            if (
                local.parent.resolve() == folder.resolve() / posixpath.dirname(change.path)
                and local.parent.is_dir()
            ):
                await place_file(local, change.after, remote.channel.download(change.after.content))
            else:
                kept.append(change.path)
    if kept:
        raise RequestError(
            "changed_locally",
            f"{', '.join(map(repr, kept[:5]))} changed here while the job ran, and stayed so. The "
            f"job's own is in the workspace {remote.name}, at version {commit.version}.",
        )
