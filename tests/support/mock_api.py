"""An HTTP API on loopback, for jobs to call."""

import gzip
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class _Handler(BaseHTTPRequestHandler):
    """`/echo`, `/redirect?to=&status=`, `/wait?s=`, `/bytes?n=&gzip=`, `/drip`, `/status?code=`."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.command, self.path))
        time.sleep(float(query.get("s", 0)))
        if url.path == "/redirect":
            self.reply(int(query.get("status", 302)), b"", {"location": query["to"]})
        elif url.path == "/bytes" and "gzip" in query:
            self.reply(200, gzip.compress(b"x" * int(query["n"])), {"content-encoding": "gzip"})
        elif url.path == "/bytes":
            self.reply(200, b"x" * int(query["n"]), {})
        elif url.path == "/drip":
            self.drip()
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            seen = {"method": self.command, "path": self.path, "headers": headers}
            echo = json.dumps(seen | {"body": body.decode("latin-1")}).encode()
            self.reply(int(query.get("code", 200)), echo, {"content-type": "application/json"})

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def drip(self):
        """The second piece comes only after a request for `/release`."""
        self.send_response(200)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        asked = len(self.server.requests)
        self.wfile.write(b"5\r\nfirst\r\n")
        deadline = time.monotonic() + 30
        while ("GET", "/release") not in self.server.requests[
            asked:
        ] and time.monotonic() < deadline:
            time.sleep(0.01)
        self.wfile.write(b"6\r\nsecond\r\n0\r\n\r\n")

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass  # jobs hang up when they are stopped


@contextmanager
def mock_api(tls=None):
    """Gives a server with `host`, `url` and the `requests` that it has had."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
