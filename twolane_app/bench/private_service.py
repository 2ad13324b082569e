"""A service for the benchmark alone, so that a user's history and workspaces stay as they are."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from heavy_runtime.container_sweeper import OWNER_LABEL
from heavy_runtime.docker_engine import DockerEngine
from twolane import ServiceError
from twolane._autostart import READY
from twolane._home import Address, Home
from twolane_app.configuration import read_configuration
from twolane_app.identity import Identity


@contextmanager
def private_service(settings: dict[str, dict[str, Any]]) -> Iterator[Address]:
    """It has the user's configuration, with these settings on top."""
    home = Home()
    home.create()
    configuration = read_configuration(home)
    for table, values in settings.items():
        configuration[table] = configuration.get(table, {}) | values
    # Inside the real home, since a sync to /tmp may cost nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=home.path) as folder:
        Path(folder, "twolane.toml").write_bytes(msgspec.toml.encode(configuration))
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
                service.wait()
                _remove_caches(Path(folder, "identity.json"))


def _remove_caches(identity_file: Path) -> None:
    """They would wait for a next start that never comes."""
    with suppress(ServiceError, FileNotFoundError), closing(DockerEngine()) as engine:
        owner = msgspec.json.decode(identity_file.read_bytes(), type=Identity).id
        for volume in engine.volumes({OWNER_LABEL: owner}):
            engine.remove_volume(volume.name)
