"""A service for the benchmark alone, so that a user's history and workspaces stay as they are."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from twolane import ServiceError
from twolane._autostart import READY
from twolane._home import Address, Home


@contextmanager
def private_service(configuration: str = "") -> Iterator[Address]:
    home = Home()
    home.create()
    # Inside the real home, since a sync to /tmp may cost nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=home.path) as folder:
        Path(folder, "twolane.toml").write_text(configuration)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "twolane_app", "up", "--port", "0"],
            env=os.environ | {"TWOLANE_HOME": folder},
            stdout=subprocess.PIPE,
            text=True,
        ) as service:
            try:
                assert service.stdout
                if service.stdout.readline().strip() != READY:
                    raise ServiceError("no_service", "The benchmark's own service did not start.")
                yield msgspec.json.decode(Path(folder, "service.json").read_bytes(), type=Address)
            finally:
                service.send_signal(signal.SIGTERM)
