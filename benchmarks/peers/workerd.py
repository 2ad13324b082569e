"""workerd: a fresh V8 isolate for each request, over kept-alive HTTP. Nothing is stored."""

import asyncio
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.peers.processes import free_port, running, wait_for_port
from twolane_app.bench.measurement import Observation, Route
from twolane_app.bench.workloads import JobFields
from twolane_app.preparation import CACHE_DIR

_FOLDER = CACHE_DIR / "workerd"
_PROGRAM = _FOLDER / "node_modules/.bin/workerd"


@asynccontextmanager
async def workerd() -> AsyncIterator[Route]:
    if not _PROGRAM.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", _FOLDER, "workerd"], check=True)
    port = free_port()
    config = Path(__file__).with_suffix(".capnp")
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    # Bare streams, since an HTTP client library would add a millisecond of its own.
    async def run(job: JobFields) -> Observation:
        idle[:] = [each for each in idle if not each[0].at_eof()]
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        code = job["code"].encode()
        writer.write(
            b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: %d\r\n\r\n%b" % (len(code), code)
        )
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
        body = await (
            reader.readexactly(int(length[1])) if length else reader.readuntil(b"0\r\n\r\n")
        )
        idle.append((reader, writer))
        return Observation(completed=b" 200 " in head and b"42" in body)

    serve = ["serve", str(config), "--experimental", f"--socket-addr=http=127.0.0.1:{port}"]
    with running([str(_PROGRAM), *serve]):
        await wait_for_port(port)
        yield run
