"""The cluster of `deploy/`, as processes on loopback: its script, its nats.conf, its commands."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import platformdirs

from tests.support.service import Service, eventually, new_name
from twolane_app.nats_binary import ensure_nats_server

ROOT = Path(__file__).parents[2]
_SMALL = "[edge]\nworkers = 1\n[heavy]\npool = 0\n[service]\ndrain_s = 60\n"


def nats_server():
    return ensure_nats_server(platformdirs.user_cache_path("twolane"), print)


def prepared_copy(folder, env=None):
    deploy = folder / "deploy"
    shutil.copytree(ROOT / "deploy", deploy, ignore=shutil.ignore_patterns("secrets", ".env"))
    prepare(deploy, env=env).check_returncode()
    return deploy


def prepare(deploy, *names, env=None):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env = os.environ | (env or {}) | path
    return subprocess.run([deploy / "prepare.sh", *names], env=env, capture_output=True, text=True)


def passwords_in(deploy):
    return dict(line.split("=") for line in (deploy / ".env").read_text().split())


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Node:
    def __init__(self, deploy, name, ports, routes):
        self.port, route_port, self._monitor_port = ports
        self.store = deploy / name
        self._log = deploy / f"{name}.log"
        self._env = os.environ | {"NATS_NAME": name, "NATS_STORE": f'"{self.store}"'}
        self._command = [
            *(
                nats_server(),
                "--config=nats.conf",
            ),
            *("--addr=127.0.0.1", f"--port={self.port}", f"--http_port={self._monitor_port}"),
            *(f"--cluster=nats://127.0.0.1:{route_port}", f"--routes={routes}"),
        ]

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._log.parent, env=self._env, stderr=log
            )

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def reload(self):
        reloads = self._reloads()
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self._reloads() > reloads)

    def _reloads(self):
        log = self._log.read_text()
        assert "Failed to reload" not in log, log[-2000:]
        return log.count("Reloaded server configuration")

    def is_healthy(self):
        assert self.process.poll() is None, self._log.read_text()[-2000:]
        monitor = http.client.HTTPConnection("127.0.0.1", self._monitor_port)
        with suppress(OSError), closing(monitor):
            monitor.request("GET", "/healthz")
            return monitor.getresponse().status == 200
        return False


class Cluster:
    def __init__(self, deploy):
        self.deploy = deploy
        self.authority = str(deploy / "secrets/ca.pem")
        self.passwords = passwords_in(deploy)
        ports = free_ports(9)
        routes = ",".join(f"nats://127.0.0.1:{port}" for port in ports[1::3])
        self.nodes = [Node(deploy, f"nats{n + 1}", ports[3 * n :][:3], routes) for n in range(3)]
        self.service_url = self.url("_service", self.passwords["SERVICE_PASSWORD"])
        self.admin_url = self.url("admin", self.passwords["ADMIN_KEY"])
        self._running = ExitStack()

    def __enter__(self):
        with ExitStack() as starting:
            for node in self.nodes:
                node.start()
                starting.callback(node.stop)
            self.wait_until_healthy()
            self._running = starting.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def stop_later(self, host):
        self._running.callback(host.stop)

    def wait_until_healthy(self):
        eventually(lambda: all(node.is_healthy() for node in self.nodes))

    def url(self, user, password):
        return ",".join(f"tls://{user}:{password}@127.0.0.1:{node.port}" for node in self.nodes)

    def host(self, lanes, **env):
        """A `twolane up` in a home of its own, yet to be started. With no lane it is a gateway."""
        options = ["--http-port=0", f"--lanes={lanes}", *["--no-gateway"] * (lanes != "none")]
        given = {
            "TWOLANE_NATS": self.service_url,
            "TWOLANE_ADMIN_KEY": self.passwords["ADMIN_KEY"],
            "NATS_CA": self.authority,
        }
        return Service(self.deploy / new_name(), *options, config=_SMALL, env=given | env)

    def reload_accounts(self, gateway):
        """As reload.sh does for containers."""
        printed = gateway.cli("keys", "accounts", check=True).stdout
        (self.deploy / "secrets/nats/accounts.conf").write_text(printed)
        for node in self.nodes * 2:
            node.reload()
