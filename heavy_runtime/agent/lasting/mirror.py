"""The working directory as of the last commit, and what has changed in it since.

Processes run meanwhile. So a file counts only if it is the same before and after it is read.
"""

import asyncio
import os
import stat
import time
from fnmatch import fnmatchcase

from .. import frames, layout
from ..manifest import CHANGED_NS, MODE, SIZE, State, States, parent_of, state_of
from ..patterns import matches
from ..survey import KINDS
from .call import Call

ROOT = layout.WORKSPACE.encode() + b"/"
_PIECE_BYTES = 128 * 1024
_CLOCK_OF_FILES = 5  # CLOCK_REALTIME_COARSE
_MOST_TICKS = 20


def is_directory(state: State | None) -> bool:
    return state is not None and stat.S_ISDIR(state[MODE])


def is_same(now: State | None, was: State | None) -> bool:
    return now == was or (is_directory(now) and is_directory(was))


class Mirror:
    def __init__(self) -> None:
        self.known: States = {}
        self.held: set[bytes] = set()  # known, but refused by the host: the only copy is here
        self.left_out: set[bytes] = set()  # the topmost of what is never committed
        self.patterns: list[str] = []
        self._offered: dict[bytes, State | None] = {}

    async def collect(self, call: Call) -> None:
        """Gives frames as a job's agent does, and DOUBTFUL to withdraw an entry."""
        now, left_out = await self._look()
        changed = [path for path, state in now.items() if not is_same(state, self.known.get(path))]
        self._offered = dict.fromkeys(self.known.keys() - now.keys())
        for path in self._offered:
            if b"/" not in path or is_directory(now.get(parent_of(path))):
                await call.send(frames.REMOVED, path)
        await _let_the_clock_tick(max((now[path][CHANGED_NS] for path in changed), default=0))
        for path in changed:
            if await _send(call, path, now[path]):
                self._offered[path] = now[path]
        for path in sorted(left_out - self.left_out)[: frames.MOST_UNCOMMITTED[frames.IGNORED]]:
            await call.send(frames.IGNORED, path)
        self.left_out = left_out
        await call.send(frames.COLLECTED)

    async def settle(self, call: Call) -> None:
        """The host has dealt with all that was collected."""
        for path, state in self._offered.items():
            self.note(path, state)
        self.held |= {os.fsencode(path) for path in call.request["held"]}
        self._offered = {}

    def note(self, path: bytes, state: State | None) -> None:
        self.held.discard(path)
        if state:
            self.known[path] = state
        else:
            self.known.pop(path, None)

    async def _look(self) -> tuple[States, set[bytes]]:
        """Parents come before their children."""
        now: States = {}
        left_out = set()
        unvisited, pause_at = [b""], 0
        while unvisited:
            prefix = unvisited.pop()
            try:
                found = [
                    (prefix + name, _state(prefix + name)) for name in os.listdir(ROOT + prefix)
                ]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # closed to us, or too deep, which is not the same as empty
                now |= {path: was for path, was in self.known.items() if path.startswith(prefix)}
                left_out.add(prefix.rstrip(b"/"))
                continue
            for path, state in found:
                if path not in self.known and self._is_left_out(path):
                    left_out.add(path)
                elif state and stat.S_IFMT(state[MODE]) in KINDS:
                    now[path] = state
                    unvisited += [path + b"/"] if is_directory(state) else []
            if len(now) > pause_at + 1000:
                pause_at = len(now)
                await asyncio.sleep(0)
        return now, left_out

    def _is_left_out(self, path: bytes) -> bool:
        text = os.fsdecode(path)
        name = text.rpartition("/")[2]
        return any(
            fnmatchcase(name, pattern.rpartition("/")[2]) and matches(pattern, text)
            for pattern in self.patterns
        )


def _state(path: bytes) -> State | None:
    try:
        return state_of(os.lstat(ROOT + path))
    except FileNotFoundError:
        return None


async def _let_the_clock_tick(changed_ns: int) -> None:
    """A second write within one tick would look like no change."""
    for _ in range(_MOST_TICKS):
        if time.clock_gettime_ns(_CLOCK_OF_FILES) > changed_ns:
            return
        await asyncio.sleep(0.001)


async def _send(call: Call, path: bytes, state: State) -> bool:
    """False if it is changing or unreadable, and so left to a later step."""
    kind = KINDS[stat.S_IFMT(state[MODE])]

    async def announce(size: int) -> None:
        executable = kind == frames.FILE and bool(state[MODE] & stat.S_IXUSR)
        await call.send(frames.ENTRY, frames.ENTRY_HEADER.pack(kind, executable, size, 0) + path)

    if kind == frames.DIRECTORY:
        await announce(0)
        return True
    try:
        if kind == frames.SYMLINK:
            await announce(len(target := os.readlink(ROOT + path)))
            await call.send(frames.DATA, target)
            return True
        descriptor = os.open(ROOT + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if state_of(os.fstat(descriptor)) != state:
            return False
        await announce(left := state[SIZE])
        while left:
            wanted = min(left, _PIECE_BYTES)
            await call.send(frames.DATA, os.read(descriptor, wanted).ljust(wanted, b"\0"))
            left -= wanted
        if state_of(os.fstat(descriptor)) == state:
            return True
    finally:
        os.close(descriptor)
    await call.send(frames.DOUBTFUL, path)
    return False
