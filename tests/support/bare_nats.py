"""A NATS server as someone else might run it: JetStream on, no accounts, no credentials."""

import re
import subprocess
from contextlib import contextmanager

import platformdirs

from twolane_app.nats_binary import ensure_nats_server


@contextmanager
def bare_nats_server(folder, *options):
    program = ensure_nats_server(platformdirs.user_cache_path("twolane"), print)
    command = [program, "--jetstream", "--store_dir", folder, "--addr", "127.0.0.1", "--port", "-1"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"client connections on (\S+)", line) for line in server.stderr)
            yield f"nats://{next(filter(None, found))[1]}"
        finally:
            server.terminate()
