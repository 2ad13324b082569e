"""Images and a package index that belong to one test module, on an engine that others use too."""

import base64
import io
import threading
import uuid
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from docker.errors import APIError

from tests.support.service import eventually


def build(client, recipe, **options):
    file = io.BytesIO(recipe.encode())
    return client.images.build(fileobj=file, rm=True, network_mode="none", **options)[0]


@contextmanager
def private_base(client):
    """The default image under a new id. All that is made from it goes with it."""
    mark = uuid.uuid4().hex
    name, mine = f"twolane-test-{mark}", {"label": f"twolane.test={mark}"}
    build(client, f"FROM twolane-default\nLABEL twolane.test={mark}", tag=name)
    try:
        yield name
    finally:
        eventually(lambda: _remove_newest(client, mine))


def _remove_newest(client, filters):
    """True once none is left. The engine refuses while a job's container is still going."""
    images = client.api.images(filters=filters)
    for image in images:
        with suppress(APIError):
            client.api.remove_image(image["Id"], force=True)
    return not images


class PackageIndex(ThreadingHTTPServer):
    """For pip, behind a password. It has every name but `absent`, and answers while `open`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Pages)
        self.password = uuid.uuid4().hex
        self.url = f"http://builder:{self.password}@127.0.0.1:{self.server_port}/simple"
        self.asked, self.open = threading.Event(), threading.Event()
        self.open.set()
        self.downloads = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.asked.set()
        index.open.wait()
        expected = base64.b64encode(f"builder:{index.password}".encode()).decode()
        name = self.path.split("/")[2]
        with suppress(ConnectionError):  # a build that was stopped
            if self.headers["Authorization"] != f"Basic {expected}":
                self.send_error(401)
            elif name == "absent":
                self.send_error(404)
            elif self.path.endswith(".whl"):
                index.downloads.append(name)
                self._send("application/zip", _wheel(name))
            else:
                self._send("text/html", f'<a href="{name}-1-py3-none-any.whl">1</a>'.encode())

    def _send(self, media_type, body):
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Quiet."""


def _wheel(name):
    buffer, info = io.BytesIO(), f"{name}-1.dist-info"
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(f"{name}.py", f"NAME = {name!r}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()
