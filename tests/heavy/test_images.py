"""A job may name any image."""

import io
import threading
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from heavy_runtime.docker_engine import DockerEngine
from tests.support.images import build, private_base
from twolane import Packages, Status

pytestmark = pytest.mark.anyio

ONLY_A_SHELL = """
FROM twolane-default AS source
USER root
RUN mkdir -p /small/workspace && touch /small/workspace/theirs \
 && cp --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') /small
FROM scratch
COPY --from=source /small /
ENV FLAVOUR=plain PYTHONHOME=/nowhere
ENTRYPOINT ["/absent"]
CMD ["argument"]
"""
ONLY_NODE = """
FROM {base} AS source
USER root
RUN mkdir /small && node=$(which node) && npm=$(dirname $(dirname $(realpath $(which npm)))) \
 && cp --parents $node /usr/bin/env $(ldd $node /usr/bin/env | grep -oP '\\s\\K/\\S+') /small \
 && cp --parents -a $npm $(which npm) /small
FROM scratch
COPY --from=source /small /
LABEL twolane.test={mark}
ENV PATH=/opt/rt/bin:/usr/local/bin
"""


@pytest.fixture(scope="module")
def small_image(client):
    tag = f"twolane-test-{uuid.uuid4().hex}"
    recipe = io.BytesIO(ONLY_A_SHELL.encode())
    _, log = client.images.build(fileobj=recipe, tag=tag, rm=True, network_mode="none")
    first_stage = next(event["aux"]["ID"] for event in log if "aux" in event)
    yield tag
    client.images.remove(tag)
    client.images.remove(first_stage)


@pytest.fixture
def empty_registry():
    class NothingHere(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), NothingHere) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_an_image_without_python_runs_a_job(run, small_image):
    code = "echo $FLAVOUR *; echo x > out > /tmp/out > ~/out"
    outcome, output = await run("shell", code, image=small_image, committed={"ours": "x"})
    assert (output.stdout, output.stderr) == ("plain ours\n", "")
    assert (outcome.status, list(outcome.changes)) == (Status.SUCCEEDED, ["out"])


@pytest.mark.slow
async def test_an_image_without_python_or_a_shell_takes_packages(run, client):
    with private_base(client) as base:
        image = build(client, ONLY_NODE.format(base=base, mark=base.rpartition("-")[2])).id
        code = 'import ms from "ms"; import fs from "fs"; '
        code += 'console.log(ms("1s"), fs.existsSync("/bin/sh"))'
        outcome, output = await run("javascript", code, image=image, packages=Packages(npm=["ms"]))
        assert (output.stdout, outcome.error) == ("1000 false\n", None)
        outcome, _ = await run("javascript", "1", image=image, packages=Packages(pip=["six"]))
        assert outcome.status is Status.SETUP_FAILED
        assert "has no python or python3" in outcome.error.message


async def test_a_missing_interpreter_is_named(run, small_image):
    outcome, _ = await run("javascript", "1", image=small_image)
    assert outcome.status is Status.SETUP_FAILED
    assert "has no node" in outcome.error.message


@pytest.mark.parametrize("name", ["absent", "Not An Image", "../../info?"])
async def test_an_image_that_cannot_be_had_is_named(run, empty_registry, name):
    image = f"{empty_registry}/{name}"
    outcome, _ = await run("shell", "true", image=image)
    assert (outcome.status, outcome.error.code) == (Status.SETUP_FAILED, "image_unavailable")
    assert image in outcome.error.message


def test_a_file_is_read_from_an_image(small_image):
    with closing(DockerEngine()) as engine:
        assert engine.read_image_file(small_image, "/bin/sh").startswith(b"\x7fELF")
