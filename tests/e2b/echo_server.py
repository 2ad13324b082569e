"""Runs in a sandbox, and answers a request with what it saw of it."""

from http.server import BaseHTTPRequestHandler, HTTPServer


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(202)
        self.send_header("X-Path", self.path)
        self.send_header("X-Headers", ",".join(self.headers))
        self.end_headers()
        self.wfile.write(body)


server = HTTPServer(("127.0.0.1", 8000), Echo)
print("listening", flush=True)
server.serve_forever()
