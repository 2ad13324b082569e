"""The tool `bash`. A shell outlives each call, and is reached through FIFOs in its folder."""

from __future__ import annotations

import fcntl
import os
import re
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress

from .places import LONG_OUTPUTS, OWN, WORKSPACE
from .reply import Failure, Reply

_MOST_SHOWN = 30_000
_MOST_KEPT_BYTES = 8 << 20
_PIPE_BYTES = 1 << 20  # what background jobs can print between calls before they have to wait
_SET_PIPE_BYTES = 1031  # F_SETPIPE_SZ
_FIFOS = ("in", "out", "err", "status")
_UNPRINTABLE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[ -/]*[0-~]"
_UNPRINTABLE += r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
_ADVICE = (
    f"Set restart to true for a new one, which starts in {WORKSPACE} with none of this one's "
    "variables or background jobs."
)
# The shell's parent, which keeps the FIFOs open between calls and tells how the shell ended.
_KEEPER = (
    'exec 3<>"$0/in" 4<>"$0/out" 5<>"$0/err" 6<>"$0/status"; '
    'bash --noprofile --norc <&3 3<&- 4<&- 5<&- 6<&-; echo "ended $?" >&6'
)


def bash(shell: str, command: str | None, restart: bool, timeout_s: float) -> Reply:
    folder = f"{OWN}/shell-{shell}"
    if restart:
        stop(shell)
        shutil.rmtree(folder)
        if not command:
            return Reply("bash session restarted")
    if not command:
        raise Failure("command is required")
    if "\0" in command:
        raise Failure("a command cannot hold a NUL character")
    if not os.path.isdir(folder):
        _start(folder)
    if not _is_alive(keeper := _keeper_of(folder)):
        return Reply(f"[The shell has ended, so this did not run. {_ADVICE}]", failed=True)

    outcome, stdout, stderr = _exchange(folder, keeper, command, timeout_s)
    how, _, code = outcome.partition(" ")
    if how == "late":
        stderr += f"\ncommand timed out after {timeout_s:g}s\n".encode()
    text = _shown(shell, stdout, stderr, failed=code != "0")
    if how != "done":
        stop(shell, keeper)
        text = f"{text or '(no output)'}\n[The shell has ended. {_ADVICE}]"
    return Reply(text, failed=code != "0", cut_short=not code)


def stop(shell: str, keeper: int = 0) -> Reply:
    """Ends it and all that it started. Its folder stays, so that the next call is refused."""
    os.makedirs(folder := f"{OWN}/shell-{shell}", exist_ok=True)
    if keeper := keeper or _keeper_of(folder):
        with suppress(OSError):
            os.killpg(keeper, signal.SIGKILL)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):  # under `set -m`, each job has a group of its own
                if os.getsid(pid) == keeper:
                    os.kill(pid, signal.SIGKILL)
        with suppress(FileNotFoundError):
            os.remove(f"{folder}/pid")
    return Reply()


def _start(folder: str) -> None:
    os.makedirs(folder)
    for name in _FIFOS:
        os.mkfifo(f"{folder}/{name}")
    keeper = subprocess.Popen(
        ["bash", "-c", _KEEPER, folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=WORKSPACE,
        env={**os.environ, "TERM": "dumb"},
        start_new_session=True,
    )
    with open(f"{folder}/pid", "w") as file:
        file.write(str(keeper.pid))


def _keeper_of(folder: str) -> int:
    with suppress(FileNotFoundError, ValueError), open(f"{folder}/pid") as file:
        return int(file.read())
    return 0


def _is_alive(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2][:1] != b"Z"
    return False


def _exchange(folder: str, keeper: int, command: str, timeout_s: float) -> tuple[str, bytes, bytes]:
    """The outcome is `done CODE`, `ended CODE`, `killed` or `late`."""
    feed, out, err, status = (
        os.open(f"{folder}/{name}", os.O_RDWR | os.O_NONBLOCK) for name in _FIFOS
    )
    for descriptor in (out, err):
        with suppress(OSError):
            fcntl.fcntl(descriptor, _SET_PIPE_BYTES, _PIPE_BYTES)
    # As a group it is parsed whole before any of it runs. Noting its code inside the `eval` keeps
    # `set -e` from ending the shell over a last command such as `test -f x && y`.
    with open(f"{folder}/command", "wb") as file:
        file.write(f"{{ :; {command}\n\n}}\n{{ __code=$?; }} 2>/dev/null".encode())
    run = f'\\builtin eval "$(<{folder}/command)" </dev/null 1<>{folder}/out 2<>{folder}/err'
    report = f'\\builtin echo "done ${{__code-$?}}" 1<>{folder}/status; \\builtin unset __code'
    os.write(feed, f"{run}\n{report}\n".encode())

    got = {out: bytearray(), err: bytearray(), status: bytearray()}

    def take(wait_s: float) -> None:
        for ready in select.select(list(got), [], [], wait_s)[0]:
            with suppress(BlockingIOError):
                got[ready] += os.read(ready, _PIPE_BYTES)[: _MOST_KEPT_BYTES - len(got[ready])]

    def can_report() -> bool:
        return _is_alive(keeper) and os.path.exists(f"{folder}/status")

    deadline = time.monotonic() + timeout_s
    while not got[status] and (left_s := deadline - time.monotonic()) > 0 and can_report():
        take(min(left_s, 0.2))
    take(0)  # one read empties a pipe
    silence = "late" if can_report() else "killed"
    return got[status].decode().partition("\n")[0] or silence, bytes(got[out]), bytes(got[err])


def _shown(shell: str, stdout: bytes, stderr: bytes, *, failed: bool) -> str:
    """After a failure stderr comes first, where no cut can take it."""
    out, err = (
        re.sub(_UNPRINTABLE, "", each.decode(errors="replace")) for each in (stdout, stderr)
    )
    whole = "\n".join((err, out) if failed else (out, err)) if err else out
    if len(whole) <= _MOST_SHOWN:
        return whole.rstrip("\n")
    os.makedirs(LONG_OUTPUTS, exist_ok=True)
    with open(path := f"{LONG_OUTPUTS}/{shell}.txt", "wb") as file:
        file.write(whole.encode())
    is_partial = _MOST_KEPT_BYTES in (len(stdout), len(stderr))
    what = f"The first {_MOST_KEPT_BYTES >> 20} MiB" if is_partial else "All of it"
    lines = whole.count("\n", _MOST_SHOWN) + 1
    return (
        f"{whole[:_MOST_SHOWN]}\n\n[Cut here, with {lines} lines to go. "
        f"{what} is in {path} for read with view_range, or grep.]"
    )
