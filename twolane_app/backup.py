"""All of an installation's state, as one tar file."""

import itertools
import os
import signal
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import Timeout

from twolane import RequestError
from twolane._home import Home
from twolane_app.nats_server import PID_FILE, STORE

_STATE = ("identity.json", "twolane.toml", STORE)


def back_up(home: Home, destination: Path) -> None:
    if not (home.path / STORE).is_dir():
        raise RequestError(
            "no_state",
            f"{home.path} holds no jobs or workspaces. "
            "With a NATS server of your own, back up that.",
        )
    _check_destination(home, destination)
    # For its owner only, as it holds keys and secrets.
    descriptor, draft_name = tempfile.mkstemp(".partial", ".twolane-", destination.parent)
    draft = Path(draft_name)
    try:
        with open(descriptor, "wb") as file:
            with _held_still(home), tarfile.open(fileobj=file, mode="w") as archive:
                for name in filter(lambda name: (home.path / name).exists(), _STATE):
                    archive.add(home.path / name, name)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def _check_destination(home: Home, destination: Path) -> None:
    """Before the service is paused for a copy that could not be kept."""
    folder = destination.parent
    if destination.exists() and not destination.is_file():
        fault = "it is not a regular file. Name a file, such as twolane.tar"
    elif not folder.is_dir():
        fault = f"there is no folder {folder}"
    elif not os.access(folder, os.W_OK | os.X_OK):
        fault = f"{folder} is read-only"
    elif any(destination.resolve().is_relative_to((home.path / each).resolve()) for each in _STATE):
        fault = "that is part of what is backed up"
    else:
        return
    raise RequestError("invalid_destination", f"The backup cannot go to {destination}: {fault}.")


@contextmanager
def _held_still(home: Home) -> Iterator[None]:
    """The server syncs every write, so its files are whole at any instant at which it is paused."""
    lock = home.service_lock()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not home.address() or not (home.path / PID_FILE).exists():
            raise RequestError("busy", "The service is starting or stopping. Try again.") from None
        server = int((home.path / PID_FILE).read_text())
        os.kill(server, signal.SIGSTOP)
        release = partial(os.kill, server, signal.SIGCONT)
    else:
        release = partial(lock.release)
    # The server must be let go even if this process is told to end.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        release()


def restore(home: Home, source: Path) -> list[Path]:
    """Returns where the files went that the backup's own displaced."""
    home.create()
    if home.is_served() or (home.path / STORE).exists():
        raise RequestError(
            "not_empty",
            f"{home.path} is in use. Move it away, or set TWOLANE_HOME to a new folder.",
        )
    displaced = []
    with home.service_lock(), tempfile.TemporaryDirectory(dir=home.path) as scratch:
        try:
            with tarfile.open(source) as archive:
                archive.extractall(scratch, filter="data")
        except tarfile.TarError as error:
            raise RequestError(
                "invalid_backup", f"{source} is not a whole backup: {error}."
            ) from None
        if not all(Path(scratch, name).exists() for name in (STORE, _STATE[0])):
            raise RequestError("invalid_backup", f"{source} is not a backup of twolane.")
        for name in filter(lambda name: Path(scratch, name).exists(), _STATE):
            restored, own = Path(scratch, name), home.path / name
            if own.is_file() and own.read_bytes() != restored.read_bytes():
                displaced.append(own.rename(_unused_name_beside(own)))
            restored.replace(own)
    return displaced


def _unused_name_beside(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.before-restore-{each}") for each in itertools.count(1))
    return next(each for each in names if not os.path.lexists(each))
