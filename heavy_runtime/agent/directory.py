"""The working directory: filled from the host, and compared with that afterwards.

No other process lives while this module works, so a path cannot change under it.
"""

import os
import stat
import time

from . import frames, host, layout

_MAX_PATH_BYTES = 4095  # the kernel's limit; the host refuses paths well before it
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, by which the kernel stamps files
_KINDS = {stat.S_IFREG: frames.FILE, stat.S_IFDIR: frames.DIRECTORY, stat.S_IFLNK: frames.SYMLINK}
_TOO_DEEP = (frames.DIRECTORY, False, 0, 0, 0)

State = tuple[int, bool, int, int, int]  # kind, executable, size, inode, time of last change
_KIND, _SIZE = 0, 2


class Directory:
    def __init__(self) -> None:
        os.chdir(layout.WORKSPACE)
        self._before: dict[bytes, State] = {}
        self._after: dict[bytes, State] = {}
        self._directory_times: dict[bytes, float] = {}

    def receive(self, entry: bytes) -> None:
        kind, executable, size, modified_s = frames.ENTRY_HEADER.unpack_from(entry)
        path = entry[frames.ENTRY_HEADER.size :]
        if kind == frames.DIRECTORY:
            os.mkdir(path)
            if modified_s:
                self._directory_times[path] = modified_s
        elif kind == frames.SYMLINK:
            os.symlink(host.receive()[1], path)
        else:
            mode = 0o755 if executable else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                while size:
                    size -= file.write(host.receive()[1])
        if modified_s and kind != frames.DIRECTORY:
            os.utime(path, (modified_s, modified_s), follow_symlinks=False)
        self._before[path] = _state(os.lstat(path))

    def hand_over(self) -> None:
        """Get ready for the program."""
        for path, modified_s in self._directory_times.items():
            os.utime(path, (modified_s, modified_s))
        self._directory_times.clear()
        # A write within the same tick of the clock would look like no change.
        newest = max((state[-1] for state in self._before.values()), default=0)
        while 0 <= newest - time.clock_gettime_ns(_COARSE_CLOCK) < 1e9:
            time.sleep(0.001)

    def scan(self) -> int:
        """Note what the program left, and return by how many bytes the directory grew."""
        os.chmod(layout.WORKSPACE, 0o700)
        os.chdir(layout.WORKSPACE)
        self._after = {}
        unvisited = [b""]
        while unvisited:
            prefix = unvisited.pop()
            for name in os.listdir(prefix or b"."):
                path = prefix + name
                if len(path) >= _MAX_PATH_BYTES:
                    self._after[path] = _TOO_DEEP
                    continue
                found = os.lstat(path)
                if stat.S_IFMT(found.st_mode) not in _KINDS:
                    continue  # a workspace holds no FIFOs or sockets
                self._after[path] = _state(found)
                needed = 0o500 if stat.S_ISDIR(found.st_mode) else 0o400
                if found.st_mode & needed != needed:
                    os.chmod(path, found.st_mode | needed)
                if stat.S_ISDIR(found.st_mode):
                    unvisited.append(path + b"/")
        return _total_bytes(self._after) - _total_bytes(self._before)

    def send_changes(self, write_bytes: int) -> None:
        """Of a program that wrote too much, send the smaller files, as far as the limit goes."""
        before, after = self._before, self._after
        for path in before.keys() - after.keys():
            parent = path.rpartition(b"/")[0]
            if not parent or (parent in after and after[parent][_KIND] == frames.DIRECTORY):
                host.send(frames.REMOVED, path)
        allowance = _total_bytes(before) + write_bytes
        changed = [path for path, state in after.items() if before.get(path) != state]
        # The sort is stable and directories have no size, so parents still come first.
        for path in sorted(changed, key=lambda path: after[path][_SIZE]):
            allowance -= after[path][_SIZE]
            if allowance < 0:
                break
            _send(path, after[path])


def _state(found: os.stat_result) -> State:
    kind = _KINDS[stat.S_IFMT(found.st_mode)]
    if kind == frames.DIRECTORY:
        return kind, False, 0, 0, 0
    executable = kind == frames.FILE and bool(found.st_mode & stat.S_IXUSR)
    return kind, executable, found.st_size, found.st_ino, found.st_ctime_ns


def _total_bytes(states: dict[bytes, State]) -> int:
    return sum(state[_SIZE] for state in states.values())


def _send(path: bytes, state: State) -> None:
    kind, executable, size, _, _ = state
    host.send(frames.ENTRY, frames.ENTRY_HEADER.pack(kind, executable, size, 0) + path)
    if kind == frames.SYMLINK:
        host.send(frames.DATA, os.readlink(path))
    elif size:
        with open(path, "rb", buffering=0) as file:
            while piece := file.read(frames.MAX_PAYLOAD_BYTES):
                host.send(frames.DATA, piece)
