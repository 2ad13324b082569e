"""Starting processes, and burying all that end."""

import asyncio
import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Sequence
from contextlib import suppress

from .. import layout
from ..launch import Launcher
from .call import Refusal


def uid_of(user: str | None) -> int:
    if user == "root" and os.getuid():
        raise Refusal(
            "not_permitted",
            "This sandbox's profile does not allow root. The operator can allow it with "
            '`user = "root"` under the profile in twolane.toml.',
        )
    return layout.UID if user == "user" else os.getuid()


def absolute(path: str | None) -> str:
    # `normpath` keeps two leading slashes, with which a path would not be known by its name.
    return "/" + os.path.normpath(os.path.join(layout.WORKSPACE, path or "")).lstrip("/")


class Child:
    """The leader of a session of its own."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.pid = process.pid
        self.process = process
        self.status: asyncio.Future[int] = asyncio.Future()  # below 0 for a signal; shield it

    def signal(self, number: int) -> None:
        if not self.status.done():
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)


class Spawner:
    def __init__(self) -> None:
        self._launcher = Launcher()
        self.env = dict(self._launcher.image_env)  # the sandbox's, once it has begun
        self._children: dict[int, Child] = {}
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._bury)

    def spawn(
        self,
        command: Sequence[str],
        stdio: tuple[int, int, int],
        *,
        env: dict[str, str],
        cwd: str | None = None,
        user: str | None = None,
        in_terminal: bool = False,
        more_descriptors: Sequence[int] = (),
    ) -> Child:
        uid, cwd = uid_of(user), absolute(cwd)
        if not os.path.isdir(cwd):
            raise Refusal("invalid_cwd", f"The working directory {cwd} does not exist.")
        name, home = ("user", layout.HOME) if uid else ("root", "/root")
        env = self.env | {"USER": name, "HOME": home, "PWD": cwd} | env
        env[layout.PATH_VARIABLE] = env.get("PATH", "")
        other_user = uid if uid != os.getuid() else None
        try:
            with self._launcher.first_to_be_killed():
                process = subprocess.Popen(
                    command,
                    stdin=stdio[0],
                    stdout=stdio[1],
                    stderr=stdio[2],
                    cwd=cwd,
                    env=env,
                    user=other_user,
                    group=other_user,
                    extra_groups=None if other_user is None else [],
                    pass_fds=more_descriptors,
                    start_new_session=True,
                    preexec_fn=_take_terminal if in_terminal else None,
                )
        except OSError as error:
            if error.filename == cwd != command[0]:
                message = f"The working directory {cwd} cannot be entered: {error.strerror}."
                raise Refusal("invalid_cwd", message) from None
            message = f"{command[0]} cannot be started: {error.strerror}."
            raise Refusal("cannot_start", message) from None
        self._children[process.pid] = Child(process)
        return self._children[process.pid]

    async def kill_all(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            while True:
                os.kill(-1, signal.SIGKILL)
                self._note(*os.wait())
        await asyncio.sleep(0)  # for those that wait for them

    def _bury(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._note(*ended)

    def _note(self, pid: int, status: int) -> None:
        if child := self._children.pop(pid, None):  # else it is an orphan
            child.process.returncode = os.waitstatus_to_exitcode(status)
            child.status.set_result(child.process.returncode)


def _take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
