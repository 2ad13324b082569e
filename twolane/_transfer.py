"""Folders into a workspace and out of one, sending only what differs."""

import os
import posixpath
from collections.abc import Mapping, Set
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from twolane._channel import encoded, hash_in
from twolane._errors import RequestError, no_such_workspace
from twolane._local_files import LocalFile, holds, kind_at, local_files, place_file, remove_file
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
    spare_newer: bool = False,
) -> Commit | None:
    """`skip` has the names of folders to leave alone on both sides."""
    if not source.is_dir() and (not path or path.endswith("/") or path == "."):
        path = posixpath.join(path, source.name)
    found = local_files(source, skip)
    there = await remote.everything_at(path)
    root = posixpath.normpath(f"/{path.removeprefix('/workspace/')}").lstrip("/") if there else path
    if spare_newer:
        _refuse_older(found, there, root, remote.name)
    # `delete` is about what is inside a folder, and never changes the kind of the target itself.
    mirrors = delete and source.is_dir() and bool(there) and root not in there
    known = {hash_in(ticket): ticket for file in there.values() for ticket in file.content.tickets}
    files: dict[str, StoredFile | None] = {}
    commit, room = None, _MANIFEST_BYTES

    async def send() -> Commit | None:
        return (
            await remote.commit("write", WriteRequest, labels, files=files, replace=mirrors)
            or commit
        )

    for relative, each in found:
        if room < 0:
            commit, files, room = await send(), {}, _MANIFEST_BYTES
        inside = posixpath.join(root, relative) if relative else root
        file, before = await _uploaded(remote, each, known), there.pop(inside, None)
        if before is None or file != replace(before, modified_s=0):
            files[inside] = file
            room -= len(encoded((inside, file)))
    if mirrors:
        files |= {gone: None for gone in there if skip.isdisjoint(gone.split("/"))}
    return await send()


def _refuse_older(
    found: list[tuple[str, LocalFile]], there: dict[str, StoredFile], root: str, workspace: str
) -> None:
    newer = sorted(
        relative
        for relative, local in found
        if (stored := there.get(posixpath.join(root, relative)))
        and stored.modified_s > local.path.lstat().st_mtime
        and not holds(local.path, stored)
    )
    if newer:
        raise RequestError(
            "newer_in_workspace",
            f"The workspace {workspace} has a newer {_some_of(newer)} than this folder, so nothing "
            "was sent. Take its files with `twolane ws get`, or overwrite them with "
            "`twolane ws put`.",
        )


def _some_of(paths: list[str]) -> str:
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return ", ".join(map(repr, paths[:5])) + more


async def _uploaded(remote: Remote, local: LocalFile, known: dict[str, str]) -> StoredFile:
    if local.kind != "file":
        return StoredFile(local.kind, Blob(size=len(local.target), inline=local.target))
    with local.path.open("rb") as opened:
        return StoredFile(
            "file", await remote.channel.upload(opened, "put", known), local.executable
        )


async def get(remote: Remote, path: str, target: Path, at: int | None) -> None:
    """Writes nothing until it knows that everything has a place."""
    top = await remote.listing(path, at)
    if not top.workspace_exists:
        raise no_such_workspace(remote.name)
    if top.file.kind != "directory" and target.is_dir():
        target /= posixpath.basename(top.path)
    folder = target if top.file.kind == "directory" else target.parent
    if os.path.lexists(folder) and not folder.is_dir():
        raise RequestError("in_the_way", f"{folder} is not a folder, so nothing was written.")
    wanted = []
    async for found, file in remote.walk(top):  # parents first, so no link is looked through
        local = target / found.removeprefix(top.path).lstrip("/")
        if not holds(local, file):
            _require_place(local, file)
            wanted.append((local, file))
    folder.mkdir(parents=True, exist_ok=True)
    for local, file in wanted:
        await place_file(local, file, remote.channel.download(file.content))


def _require_place(local: Path, file: StoredFile) -> None:
    if (kind := kind_at(local)) not in (None, file.kind):
        raise RequestError(
            "in_the_way",
            f"{str(local)!r} is a {kind} here and a {file.kind} in the workspace, so nothing was "
            "written. Move it away, or choose another place.",
        )
    if local.parent.is_dir() and not os.access(local.parent, os.W_OK | os.X_OK):
        raise RequestError(
            "not_writable", f"{str(local.parent)!r} is read-only, so nothing was written."
        )


async def bring_back(remote: Remote, folder: Path, commit: Commit, sent: Set[str]) -> None:
    """Make a commit's changes in a local folder, never over what was changed there meanwhile.

    `sent` has the paths that the folder held. Any other may be in the workspace alone.
    """
    changes = [each async for each in remote.changes(commit.version - 1, commit.version)]
    kept = []
    for change in reversed(changes):  # children first
        local = folder / change.path
        if local.parent.resolve() != folder.resolve() / posixpath.dirname(change.path):
            kept += [change.path] * (change.before is not None)  # a link is in the way
        elif change.path not in sent and not os.path.lexists(local):
            continue
        elif not holds(local, change.before) and not holds(local, change.after):
            kept.append(change.path)
        elif change.before and (change.after is None or change.after.kind != change.before.kind):
            remove_file(local)
    for change in changes:
        local = folder / change.path
        is_clear = not any(f"{change.path}/".startswith(f"{each}/") for each in kept)
        if change.after and is_clear and not holds(local, change.after):
            if _made_way(folder, change.path, sent):
                await place_file(local, change.after, remote.channel.download(change.after.content))
            else:
                kept.append(change.path)
    if kept:
        raise RequestError(
            "changed_locally",
            f"{_some_of(kept)} changed here while the job ran, and stayed so. The "
            f"job's own is in the workspace {remote.name}, at version {commit.version}.",
        )


def _made_way(folder: Path, path: str, sent: Set[str]) -> bool:
    """Makes the directories above it that the folder never had, but none that was removed there."""
    for above in reversed(PurePosixPath(path).parents[:-1]):
        if (kind := kind_at(folder / above)) is None and str(above) not in sent:
            (folder / above).mkdir()
        elif kind != "directory":
            return False
    return True
