"""Turns what a job did to its file system into the changes to commit."""

import asyncio
import itertools
import posixpath
import stat

from edge_runtime.endings import Stop, lacks
from edge_runtime.filesystem import Filesystem
from edge_runtime.nodes import Directory, File, Symlink
from twolane import Status
from workspace.entry import DIRECTORY, Changes, Entry, Kind
from workspace.paths import MAX_PATH_BYTES

_MAX_BYTES_OF_PATHS = 32 << 20
_VISITS_AT_ONCE = 200  # before other jobs get a turn


async def collect_changes(files: Filesystem) -> Changes:
    """Visits only what the job touched, and what it moved. Raises `Stop` past the edge's caps."""
    snapshot = files.snapshot
    changes: Changes = {}
    room, visited = _MAX_BYTES_OF_PATHS, itertools.count(1)
    pending = [("", files.workspace)]
    while pending:
        location, directory = pending.pop()
        if directory.origin != location:  # new or moved: nothing of what was here before remains
            changes[location] = DIRECTORY
            files.entries(directory)
            directory.children = dict.fromkeys(snapshot.children(location)) | directory.children
        for name, node in directory.children.items():
            path = posixpath.join(location, name)
            if node:
                if len(path.encode()) > MAX_PATH_BYTES:
                    raise lacks("makes a path longer than a workspace holds")
                if (room := room - len(path)) < 0:
                    raise Stop(Status.DISK_EXCEEDED)
            if next(visited) % _VISITS_AT_ONCE == 0:
                await asyncio.sleep(0)
            entry = None
            if isinstance(node, Directory):
                pending.append((path, node))
                continue
            if isinstance(node, Symlink):
                entry = Entry.symlink(node.target)
            elif isinstance(node, File):
                entry = await _entry_for(node, files)
            before = snapshot.entry(path)
            if not (entry.same_as(before) if entry and before else entry is before):
                changes[path] = entry
    return changes


async def _entry_for(file: File, files: Filesystem) -> Entry:
    if file.committed:
        content = file.committed.content
    else:
        content = await files.snapshot.contents.write(bytes(file.data))
    return Entry(Kind.FILE, content, bool(file.permissions & stat.S_IXUSR))
