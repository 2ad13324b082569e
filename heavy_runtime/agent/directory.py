"""The working directory before the program: rid of what the last one left, and brought up to date.

No other process lives while this module works, so a path cannot change under it.
"""

import os
import stat
import time

from . import frames, host, layout
from .manifest import CHANGED_NS, MODE, MODIFIED_S, State, States, parent_of, root_of, state_of
from .tidying import children, erase, reset_directory, walk

_NEW_DIRECTORY: State = (stat.S_IFDIR | 0o755, 0, 0, 0, 0)
_COARSEST_STAMP_S = 2


class Directory:
    def __init__(self) -> None:
        self.files: States = {}  # the workspace's, and later the job's own too
        self.cached: States = {}
        self._touched: set[bytes] = set()  # directories whose states are out of date

    def restore(
        self, files: States, cached: States, roots: set[bytes], takes_cache_as_is: bool
    ) -> list[bytes]:
        """Keep only what is as it was. Returns the paths of which the host must say what is there.

        `roots` are the topmost cached paths.
        """
        reset_directory(layout.WORKSPACE.encode(), 0o755)
        os.chdir(layout.WORKSPACE)
        above_roots = {above for root in roots for above in _ancestors(root)}
        self.files, found_roots = self._sift(children(b""), files, roots, above_roots)
        if takes_cache_as_is:
            self.cached = {path: state_of(st) for root in found_roots for path, st in walk(root)}
        else:
            self.cached, _ = self._sift(found_roots, cached, set(), set())
            # Nothing can be put back, and half a cache is worse than none.
            for root in {root_of(path, roots) for path in cached.keys() - self.cached.keys()}:
                self.remove(root)
        missing = files.keys() - self.files.keys()
        topmost = [path for path in missing if b"/" not in path or parent_of(path) in self.files]
        invented = (path for path in above_roots if self.files.get(path) is _NEW_DIRECTORY)
        return [*topmost, *invented]

    def _sift(
        self, unvisited: list[bytes], expected: States, spared: set[bytes], ways: set[bytes]
    ) -> tuple[States, list[bytes]]:
        """Returns what was kept, and which of `spared` exist. `ways` lead to those."""
        kept: States = {}
        found_spared = []
        while unvisited:
            path = unvisited.pop()
            if path in spared:
                found_spared.append(path)
                continue
            was = expected.get(path)
            if path in ways and not (was and stat.S_ISDIR(was[MODE])):
                was = _NEW_DIRECTORY
            now = was and state_of(os.lstat(path))
            if was and now and stat.S_ISDIR(was[MODE]) and stat.S_ISDIR(now[MODE]):
                if now != was:
                    reset_directory(path, was[MODE])
                    self._touched.add(path)
                kept[path] = was
                unvisited += children(path)
            elif was and now == was:
                kept[path] = was
            else:
                erase(path)
                self._touched.add(parent_of(path))
        return kept, found_spared

    def remove(self, path: bytes) -> None:
        if path in self.files or path in self.cached:  # and so no link is on the way to it
            for each, _ in walk(path):
                self.files.pop(each, None)
                self.cached.pop(each, None)
            erase(path)
            self._touched.add(parent_of(path))

    def receive(self, entry: bytes) -> None:
        kind, executable, size, modified_s = frames.ENTRY_HEADER.unpack_from(entry)
        path = entry[frames.ENTRY_HEADER.size :]
        self._touched.add(parent_of(path))
        if kind == frames.DIRECTORY:
            was = self.files.get(path) or self.cached.get(path)
            if not (was and stat.S_ISDIR(was[MODE])):
                self.remove(path)
                os.mkdir(path)
            if path not in self.cached:
                self.files[path] = (*_NEW_DIRECTORY[:MODIFIED_S], modified_s)
                self._touched.add(path)
            return
        self.remove(path)
        if kind == frames.SYMLINK:
            os.symlink(host.receive()[1], path)
        else:
            mode = 0o755 if executable else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                while size:
                    size -= file.write(host.receive()[1])
        if modified_s:
            os.utime(path, (modified_s, modified_s), follow_symlinks=False)
        self.files[path] = state_of(os.lstat(path))

    def settle(self) -> None:
        """Give directories their times back, and make every state true."""
        for path in self._touched:
            table = self.files if path in self.files else self.cached
            if (was := table.get(path)) and stat.S_ISDIR(was[MODE]):
                if modified_s := was[MODIFIED_S]:
                    os.utime(path, (modified_s, modified_s))
                table[path] = state_of(os.lstat(path))
        self._touched.clear()

    def hand_over(self) -> None:
        """Get ready for the program."""
        self.settle()
        # A write within the same tick of the file system's clock would look like no change.
        states = (*self.files.values(), *self.cached.values())
        newest = max((state[CHANGED_NS] for state in states), default=0)
        os.utime(".")
        while 0 <= newest - os.stat(".").st_ctime_ns < _COARSEST_STAMP_S * 1e9:
            time.sleep(0.001)
            os.utime(".")


def _ancestors(path: bytes) -> list[bytes]:
    names = path.split(b"/")
    return [b"/".join(names[:count]) for count in range(1, len(names))]
