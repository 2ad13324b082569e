"""A real `twolane up`, in a home of its own."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import docker
import psutil
from docker.errors import DockerException

TWOLANE = [sys.executable, "-P", "-m", "twolane_app"]


_services = []


def new_name():
    return uuid.uuid4().hex[:12]


def eventually(condition, within_s=60):
    """For states that announce themselves nowhere. Returns the first truthy answer."""
    deadline = time.monotonic() + within_s
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(0.02)
    return answer


class Service:
    def __init__(self, home, *options, config="[heavy]\npool = 1", env=None):
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        (self.home / "twolane.toml").write_text(config)
        self.options = options
        self.env = {k: v for k, v in os.environ.items() if k != "NATS_URL"}
        self.env |= {"TWOLANE_HOME": str(home), **(env or {})}
        self.process = None
        _services.append(self)

    def __enter__(self):
        self.start("--port", "0")
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, *options):
        command = [*TWOLANE, "up", *options, *self.options]
        self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "twolane is ready\n"
        self.url = json.loads((self.home / "service.json").read_text())["url"]

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(60)

    def url_for(self, key):
        return f"nats://{key.name}:{key.password}@{self.url.rpartition('@')[2]}"

    def cli(self, *arguments, **options):
        command = [*TWOLANE, *map(str, arguments)]
        options = {"text": True, "timeout": 200, "env": self.env} | options
        return subprocess.run(command, capture_output=True, **options)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def children(self, last_argument):
        found = []
        for child in psutil.Process(self.process.pid).children():
            try:
                found += [child] if (child.cmdline() or [""])[-1].endswith(last_argument) else []
            except psutil.NoSuchProcess:
                continue
        return found

    def containers(self):
        owner = json.loads((self.home / "identity.json").read_text())["id"]
        engine = docker.from_env()
        try:
            return [c for c in engine.api.containers(all=True) if owner in c["Labels"].values()]
        finally:
            engine.close()


def remove_paused_sandboxes():
    """They outlive their service, and no service will come back for those of a test."""
    for service in _services:
        with suppress(OSError, DockerException):
            for each in (each for each in service.containers() if each["State"] == "paused"):
                with closing(docker.from_env()) as engine:
                    engine.api.remove_container(each["Id"], force=True)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
