"""Starting a program that shares the agent's user, but can neither disturb nor outlive it."""

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_PR_SET_DUMPABLE = 4
_FIRST_TO_BE_KILLED = b"1000"
_USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"


class Launcher:
    def __init__(self) -> None:
        with open("/proc/self/environ", "rb") as file:  # as it was before Python added to it
            pairs = (os.fsdecode(pair).partition("=") for pair in file.read().split(b"\0") if pair)
            self.image_env = {name: value for name, _, value in pairs if name != "HOSTNAME"}
        self._oom_score = os.open("/proc/self/oom_score_adj", os.O_RDWR)
        # The first process gets no signal from inside its container unless it has a handler,
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # and this closes its memory and descriptors, /proc/self included, to its own user.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        os.umask(0o022)

    def start(
        self,
        interpreters: list[str],
        arguments: list[str],
        env: dict[str, str],
        directory: str,
        stdio: tuple[int, int, int],
        search_path: str | None = None,
    ) -> int:
        name, executable = self._find(interpreters, search_path)
        # Given only its name, an interpreter would look for itself on the job's PATH.
        own_name = executable if "PATH" in env else name
        os.chdir(directory)
        with self.first_to_be_killed():
            return os.posix_spawn(
                executable,
                [own_name, *arguments],
                self.image_env | env,
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, to) for to, fd in enumerate(stdio)],
                setpgroup=0,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )

    @contextmanager
    def first_to_be_killed(self) -> Iterator[None]:
        """A child inherits this score, so a lack of memory ends it and leaves us to report."""
        usual_score = os.pread(self._oom_score, 16, 0)
        os.pwrite(self._oom_score, _FIRST_TO_BE_KILLED, 0)
        try:
            yield
        finally:
            os.pwrite(self._oom_score, usual_score, 0)

    def _find(self, names: list[str], search_path: str | None) -> tuple[str, str]:
        for name in names:
            for directory in (search_path or self.image_env.get("PATH", _USUAL_PATH)).split(":"):
                if directory.startswith("/") and os.access(f"{directory}/{name}", os.X_OK):
                    return name, f"{directory}/{name}"
        raise FileNotFoundError(
            f"the image has no {' or '.join(names)} on its PATH. Choose an image that has"
        )


def kill_all_others() -> None:
    if os.getpid() != 1:
        raise RuntimeError("the agent must be the first process of a container")
    # Orphans become our children, so when none is left to wait for, none is left at all.
    while True:
        try:
            os.kill(-1, signal.SIGKILL)
            os.wait()
        except (ProcessLookupError, ChildProcessError):
            return
