"""Writes a store as this version keeps it: `python -m tests.stores.make_store NAME.tar.gz`.

Add one whenever a stored format changes, and never replace one: each must open for ever.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import twolane
from tests.support.service import Service

CONFIG = "[edge]\nworkers = 1\n[retention]\ndays = 100000"
LARGE = bytes(range(256)) * 2100


def fill(client):
    main = client.workspace("main")
    client.keys.add("reader", read=["main:notes"], secrets=["TOKEN"])
    client.secrets.set("TOKEN", "not-a-real-secret")
    main.write("dropped", "first")
    main.write("large", LARGE)
    main.write("notes/a.txt", "one\ntwo\nthree\n")
    job = {"language": "python", "workspace": "main"}
    slow = "open('late', 'w').write('x' * 5000); import time; time.sleep(9)"
    client.run(job, id="stopped", code=slow, limits={"timeout_s": 0.2})
    main.remove("dropped")
    client.gc("main", keep=0, grace_s=0)
    code = """import os
open('notes/a.txt', 'a').write('four\\n'); os.mkdir('empty'); os.symlink('large', 'link')
os.chmod('large', 0o755); print('y' * 200_000)"""
    client.run(job, id="kept", code=code, labels={"step": "1"})
    main.fork("copy")
    client.workspace("gone").write("f", "")
    client.workspace("gone").delete()
    client.audit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder, "home"), "--lanes", "edge", config=CONFIG)
        with service, twolane.connect_sync(service.url) as connected:
            fill(connected)
        service.cli("backup", archive := Path(folder, "all.tar"))
        Path(sys.argv[1]).write_bytes(gzip.compress(archive.read_bytes()))
