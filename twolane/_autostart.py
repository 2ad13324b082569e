"""Finds the local service, starting one if there is none."""

import os
import subprocess
import sys
import threading
import time

from filelock import FileLock

from twolane._errors import ServiceError
from twolane._home import Home

READY = "twolane is ready"
_POLL_S = 0.05


def service_url() -> str:
    url = os.environ.get("NATS_URL")
    # After `twolane env`, the variable names the local service, which may since have left.
    return url if url and not Home().issued(url) else local_service_url()


def local_service_url() -> str:
    home = Home()
    if address := home.address():
        return address.url
    home.create()
    with FileLock(home.path / "start.lock"):
        while home.is_served():  # starting or stopping
            if address := home.address():
                return address.url
            time.sleep(_POLL_S)
        return _start(home)


def _start(home: Home) -> str:
    # -P keeps a user's own router.py or workspace/ from being imported in place of ours.
    command = [sys.executable, "-P", "-m", "twolane_app", "up", "--automatic"]
    with home.log_file.open("wb") as sink, home.log_file.open(errors="replace") as log:
        service = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=sink,
            cwd=home.path,
            env=os.environ | {"TWOLANE_HOME": str(home.path)},
            start_new_session=True,
        )
        threading.Thread(target=service.wait, daemon=True).start()  # reaps it when it leaves
        while not (address := home.address()):
            ended = service.returncode is not None
            sys.stderr.write(log.read())  # a first start takes a while, and says why
            if ended and not home.is_served():
                raise ServiceError(
                    "no_service",
                    f"The service did not start. See {home.log_file}, or run `twolane doctor`.",
                )
            time.sleep(_POLL_S)
    return address.url
