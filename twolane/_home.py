"""Where one installation keeps its state, and how a running service announces itself there."""

import os
from pathlib import Path

import msgspec
import platformdirs
from filelock import FileLock, Timeout
from msgspec import Struct

from twolane._urls import servers_in


class Address(Struct, frozen=True, kw_only=True):
    format: int = 1
    url: str  # with admin's credential
    http_url: str = ""
    pid: int
    automatic: bool  # started by a client, and leaves when idle


class Home:
    def __init__(self) -> None:
        chosen = os.environ.get("TWOLANE_HOME")
        self.path = (
            Path(chosen).expanduser().resolve()
            if chosen
            else platformdirs.user_data_path("twolane")
        )
        self.address_file = self.path / "service.json"
        self.identity_file = self.path / "identity.json"
        self.log_file = self.path / "service.log"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def service_lock(self) -> FileLock:
        """Held for as long as a service runs here, and freed by the system if it dies."""
        return FileLock(self.path / "service.lock", thread_local=False)

    def is_served(self) -> bool:
        if not self.path.is_dir():
            return False
        try:
            with self.service_lock().acquire(blocking=False):
                return False
        except Timeout:
            return True

    def address(self) -> Address | None:
        """That of the service here, if it is ready."""
        try:
            address = msgspec.json.decode(self.address_file.read_bytes(), type=Address)
        except FileNotFoundError:
            return None
        return address if self.is_served() else None

    def issued(self, url: str) -> bool:
        """Whether this URL holds the credential of this home's admin."""
        try:
            key: str = msgspec.json.decode(self.identity_file.read_bytes())["admin_key"]
            server, *others = servers_in(url)
            return server.password == key and server.scheme == "nats" and not others
        except (OSError, ValueError):
            return False

    def write_private(self, file: Path, data: bytes) -> None:
        """Whole or not at all, and for the owner's eyes only."""
        draft = file.with_name(f"{file.name}.draft")
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.write(data)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
