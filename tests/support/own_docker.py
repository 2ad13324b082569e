"""A Docker engine that a test may restart or kill, with checkpoints and any gVisor. Needs root."""

import json
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker
import platformdirs
import psutil
from docker.errors import DockerException, ImageNotFound
from filelock import FileLock

from heavy_runtime.default_image import DEFAULT_IMAGE
from tests.support.service import eventually, is_gone

RUNSC_ARGUMENTS = ["--network=none", "--overlay2=none"]


class OwnDocker:
    def __init__(self, data, scratch):
        runsc = shutil.which("runsc")
        self.url = f"unix://{scratch}/docker.sock"
        self.env = {"DOCKER_HOST": self.url, "DOCKER_TLS_VERIFY": "", "DOCKER_CERT_PATH": ""}
        self.log = scratch / "dockerd.log"
        self.process = None
        self._config = scratch / "daemon.json"
        self._containerd_pid = scratch / "exec" / "containerd" / "containerd.pid"
        settings = {
            "hosts": [self.url],
            "data-root": str(data),
            "exec-root": str(scratch / "exec"),
            "pidfile": str(scratch / "docker.pid"),
            # In case it finds the machine's containerd.
            "containerd-namespace": "twolane-tests",
            "containerd-plugins-namespace": "twolane-tests-plugins",
            "experimental": True,
            "runtimes": {"runsc": {"path": runsc, "runtimeArgs": RUNSC_ARGUMENTS}} if runsc else {},
            "bridge": "none",
            "shutdown-timeout": 1,
        } | dict.fromkeys(("iptables", "ip6tables", "ip-forward", "ip-masq"), False)
        self._config.write_text(json.dumps(settings))

    def client(self):
        return closing(docker.APIClient(self.url, timeout=300))

    def start(self):
        # On the machine's network, an engine without a bridge would delete another engine's.
        command = ["unshare", "--net", "dockerd", "--config-file", self._config]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        eventually(self._answers)

    def stop(self, how=signal.SIGTERM):
        """SIGKILL leaves its containers running until the next `start`."""
        children = psutil.Process(self.process.pid).children()
        self.process.send_signal(how)
        self.process.wait(120)
        # The next engine would take a dying containerd for its own, and wait for it in vain.
        eventually(lambda: all(is_gone(each) for each in children))
        self._containerd_pid.unlink(missing_ok=True)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        with suppress(DockerException, OSError), self.client() as engine:
            return engine.ping()
        return False

    def copy_image(self, name):
        """From the machine's engine, unless it is here already."""
        with closing(docker.from_env(timeout=300)) as source, self.client() as engine:
            with suppress(ImageNotFound):
                if engine.inspect_image(name)["Id"] == source.api.inspect_image(name)["Id"]:
                    return
            list(engine.load_image(source.api.get_image(name)))

    def clear(self):
        """Of all but the images and the agents' volumes, which are slow to make."""
        with self.client() as engine:
            for container in engine.containers(all=True):
                with suppress(docker.errors.APIError):  # it is going already
                    engine.remove_container(container, force=True)
            for volume in engine.volumes()["Volumes"] or ():
                if not volume["Name"].startswith("twolane-agent-"):
                    engine.remove_volume(volume["Name"])


@contextmanager
def own_docker():
    """Its images stay in the cache directory, so only one runs at a time."""
    data = platformdirs.user_cache_path("twolane", ensure_exists=True) / "test-engine"
    # Not under pytest's directory, whose path is too long for the engine's sockets.
    with FileLock(f"{data}.lock"), tempfile.TemporaryDirectory(prefix="engine-") as scratch:
        engine = OwnDocker(data, Path(scratch))
        try:
            engine.start()
            engine.copy_image(f"{DEFAULT_IMAGE}:latest")
            yield engine
        finally:
            try:
                if engine.process.poll() is not None:
                    engine.start()
                engine.clear()
            finally:
                engine.stop()
