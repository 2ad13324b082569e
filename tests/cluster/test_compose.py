"""`deploy/` as an operator runs it, but from stand-in base images, so that no registry is needed.

It runs on an engine of its own, whose bridge and ports are in a network namespace of their own.
"""

import json
import os
import shutil
import subprocess
import sys
import uuid

import pytest

from heavy_runtime.default_image import BASE_IMAGE
from heavy_runtime.images.host_network import certificates
from tests.cluster.nodes import ROOT, nats_server, passwords_in, prepared_copy
from tests.support.own_docker import own_docker

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

_NODES = ("nats1", "nats2", "nats3")
_STAND_IN = f"""\
FROM {BASE_IMAGE}
RUN apt-get update && apt-get install --yes --no-install-recommends passwd wget
COPY nats-server /usr/local/bin/
COPY certificates.pem /etc/
RUN cat /etc/ssl/certs/ca-certificates.crt >>/etc/certificates.pem
ENV PIP_CERT=/etc/certificates.pem
"""
_CLIENT = """\
import sys, twolane
with twolane.connect_sync() as client:
    result = client.run(language=sys.argv[1], code=sys.argv[2], workspace="shared")
print(result.lane, result.error or result.stdout, end="")
"""


def _output(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, (ran.stdout + ran.stderr)[-4000:]
    return ran.stdout


def _compose_program():
    if program := shutil.which("docker-compose"):
        return [program]
    found = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
    assert found, "This needs Compose 2 or later, as `docker compose` or `docker-compose`."
    return ["docker", "compose"]


@pytest.fixture
def engine(tmp_path):
    """With both images, built on the machine's engine, which has a network."""
    mark = f"twolane-test-{uuid.uuid4().hex[:12]}"
    (base := tmp_path / "base").mkdir()
    (base / "Dockerfile").write_text(_STAND_IN)
    (base / "certificates.pem").write_bytes(certificates())
    shutil.copy(nats_server(), base)
    build = ("docker", "build", "--network=host")
    bases = [f"--build-arg={name}={mark}:base" for name in ("NATS_IMAGE", "PYTHON_IMAGE")]
    # `build` is tagged too, so that removing the tags leaves no stage behind.
    stages = {"nats": "twolane-nats", "build": None, "twolane": "twolane"}
    tags = [f"{mark}:{each}" for each in ("base", *stages)]
    try:
        _output(*build, f"--tag={mark}:base", base)
        for stage in stages:
            which = (f"--target={stage}", f"--tag={mark}:{stage}")
            _output(*build, *bases, *which, "--file=deploy/Dockerfile", ".", cwd=ROOT)
        with own_docker() as engine, engine.client() as client:
            images = {f"{mark}:{stage}": name for stage, name in stages.items() if name}
            for built, name in images.items():
                engine.copy_image(built)
                client.tag(built, name)
                client.remove_image(built)
            yield engine
            for name in images.values():
                client.remove_image(name, force=True)
    finally:
        subprocess.run(["docker", "rmi", *reversed(tags)], capture_output=True)


def test_the_compose_cluster_serves_a_new_principal_and_is_restored(engine, tmp_path):
    env = os.environ | engine.env | {"DOCKER_SOCKET": engine.url.removeprefix("unix://")}
    deploy = prepared_copy(tmp_path, env)
    in_its_network = ("nsenter", f"--target={engine.process.pid}", "--net")
    _output(*in_its_network, "ip", "link", "set", "lo", "up")
    program = _compose_program()
    env["COMPOSE"] = " ".join(program)

    def compose(*arguments):
        return _output(*program, *arguments, cwd=deploy, env=env)

    def tar(node, *arguments, **streams):
        command = [*program, "run", "--rm", "-T", "--no-deps", "--entrypoint=tar", node, *arguments]
        subprocess.run(command, cwd=deploy, env=env, check=True, **streams)

    def run(user, password, *job):
        url = ",".join(f"tls://{user}:{password}@localhost:{port}" for port in (4221, 4222, 4223))
        proofs = {"NATS_URL": url, "NATS_CA": str(deploy / "secrets/ca.pem")}
        return _output(*in_its_network, sys.executable, "-c", _CLIENT, *job, env=env | proofs)

    admin = "admin", passwords_in(deploy)["ADMIN_KEY"]
    try:
        compose("up", "--no-build", "--wait")
        assert run(*admin, "python", "open('n', 'w').write('42')") == "edge "
        assert run(*admin, "shell", "cat n") == "heavy 42"
        for service in ("nats1", "gateway", "edge", "heavy"):
            assert compose("exec", "-T", service, "id", "-u") == "10001\n"

        add = ("twolane", "keys", "add", "reader", "--read=shared", "--json")
        reader = "reader", json.loads(compose("exec", "-T", "gateway", *add))["password"]
        _output(deploy / "reload.sh", env=env)
        assert run(*reader, "python", "print(open('n').read())") == "edge 42\n"

        compose("stop")
        for node in _NODES:
            with (tmp_path / f"{node}.tar").open("wb") as file:
                tar(node, "-cC", "/data", ".", stdout=file)
        compose("down", "--volumes")
        for node in _NODES:
            with (tmp_path / f"{node}.tar").open("rb") as file:
                tar(node, "-xC", "/data", stdin=file)
        compose("up", "--no-build", "--wait")
        assert run(*reader, "shell", "cat n") == "heavy 42"
    finally:
        print(compose("logs", "--tail=30"))
        compose("down", "--volumes")
