"""The working directory after the program. No other process lives, so no path can change."""

import os
import stat
from fnmatch import fnmatchcase

from . import frames, host, layout
from .manifest import MODE, SIZE, State, States, parent_of, state_of
from .patterns import matches
from .tidying import MAX_PATH_BYTES, children, walk

KINDS = {stat.S_IFREG: frames.FILE, stat.S_IFDIR: frames.DIRECTORY, stat.S_IFLNK: frames.SYMLINK}
_TOO_DEEP: State = (stat.S_IFDIR, 0, 0, 0, 0)


class Survey:
    def __init__(
        self, before: States, own_files: set[bytes], cached: list[str], ignored: list[str]
    ) -> None:
        """`own_files` are those of `before` that the workspace lacks."""
        self._before = before
        self._own_files = own_files
        self._rules = [(frames.CACHED, each) for each in cached]
        self._rules += [(frames.IGNORED, each) for each in ignored]
        self._after: States = {}
        self._uncommitted: dict[bytes, int] = {}
        self._ignored_bytes = 0
        self.cached: States = {}
        self._look()

    @property
    def total_bytes(self) -> int:
        return total_bytes(self._after) + total_bytes(self.cached) + self._ignored_bytes

    def _look(self) -> None:
        os.chmod(layout.WORKSPACE, 0o700)
        os.chdir(layout.WORKSPACE)
        unvisited = children(b"")
        while unvisited:
            path = unvisited.pop()
            if len(path) >= MAX_PATH_BYTES:
                self._after[path] = _TOO_DEEP
                continue
            if (path not in self._before or path in self._own_files) and self._set_apart(path):
                continue
            found = os.lstat(path)
            if stat.S_IFMT(found.st_mode) not in KINDS:
                continue  # a workspace holds no FIFOs or sockets
            self._after[path] = state_of(found)
            needed = 0o700 if stat.S_ISDIR(found.st_mode) else 0o400
            if found.st_mode & needed != needed:
                os.chmod(path, found.st_mode | needed)
            if stat.S_ISDIR(found.st_mode):
                unvisited += children(path)

    def _set_apart(self, path: bytes) -> bool:
        text = os.fsdecode(path)
        name = text.rpartition("/")[2]
        for fate, pattern in self._rules:
            # The last name alone rules out nearly every path, and far sooner.
            if fnmatchcase(name, pattern.rpartition("/")[2]) and matches(pattern, text):
                states = {each: state_of(found) for each, found in walk(path)}
                if fate == frames.CACHED:
                    self.cached |= states
                else:
                    self._ignored_bytes += total_bytes(states)
                self._uncommitted[path] = fate
                return True
        return False

    def send_uncommitted(self) -> None:
        room = dict(frames.MOST_UNCOMMITTED)
        for path, fate in sorted(self._uncommitted.items()):
            if room[fate] and (fate == frames.CACHED or path not in self._own_files):
                room[fate] -= 1
                host.send(fate, path)

    def send_changes(self, write_bytes: int) -> None:
        """Of a program that wrote too much, send the smaller files, as far as the limit goes."""
        before, after = self._before, self._after
        for path in before.keys() - after.keys() - self._uncommitted.keys():
            parent = parent_of(path)
            if not parent or (parent in after and stat.S_ISDIR(after[parent][MODE])):
                host.send(frames.REMOVED, path)
        allowance = total_bytes(before) + write_bytes
        changed = [
            path
            for path, now in after.items()
            if (was := before.get(path)) != now
            and not (was and stat.S_ISDIR(was[MODE]) and stat.S_ISDIR(now[MODE]))
        ]
        # The sort is stable and directories have no size, so parents still come first.
        for path in sorted(changed, key=lambda path: _size(after[path])):
            allowance -= _size(after[path])
            if allowance < 0:
                break
            _send(path, after[path])


def total_bytes(states: States) -> int:
    return sum(state[SIZE] for state in states.values() if not stat.S_ISDIR(state[MODE]))


def _size(state: State) -> int:
    return 0 if stat.S_ISDIR(state[MODE]) else state[SIZE]


def _send(path: bytes, state: State) -> None:
    kind, size = KINDS[stat.S_IFMT(state[MODE])], _size(state)
    executable = kind == frames.FILE and bool(state[MODE] & stat.S_IXUSR)
    host.send(frames.ENTRY, frames.ENTRY_HEADER.pack(kind, executable, size, 0) + path)
    if kind == frames.SYMLINK:
        host.send(frames.DATA, os.readlink(path))
    elif size:
        with open(path, "rb", buffering=0) as file:
            while piece := file.read(frames.MAX_PAYLOAD_BYTES):
                host.send(frames.DATA, piece)
