"""Runs our own scripts in the interpreter while it is being built."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from edge_runtime.endings import Stop, Trap
from edge_runtime.machine import Template
from edge_runtime.nodes import File
from edge_runtime.process import Process
from edge_runtime.python.layout import Layout
from edge_runtime.python.library import Library
from edge_runtime.python.state import State, state_of
from router.egress import Egress
from router.environment import BASE_ENVIRONMENT
from router.lane import Attempt, Budget, Program, StreamName
from twolane import Job, ServiceError
from workspace.entry import Content, Entry, Kind
from workspace.snapshot import EmptyTree, Snapshot

_REHASH = Path(__file__).parent / "scripts" / "rehash.py"
_BUDGET = Budget(timeout_s=3600, cpu_ms=None, memory_bytes=256 << 20, write_bytes=1 << 30, cpus=1)


class _Transcript(bytearray):
    def write(self, stream: StreamName, data: bytes) -> None:
        self.extend(data)


class _InlineContents:
    async def stream(self, content: Content) -> AsyncIterator[bytes]:
        yield content.inline

    async def read(self, content: Content) -> bytes:
        return content.inline

    async def write(self, data: bytes | AsyncIterable[bytes]) -> Content:
        whole = data if isinstance(data, bytes) else b"".join([piece async for piece in data])
        return Content(len(whole), whole)


@asynccontextmanager
async def workshop(
    template: Template,
    layout: Layout,
    files: Mapping[str, bytes],
    *,
    library: Library | None = None,
    stdin: str = "",
) -> AsyncIterator[Process]:
    """A started interpreter with these files in its working directory."""
    contents, transcript = _InlineContents(), _Transcript()
    entries = {path: Entry(Kind.FILE, await contents.write(data)) for path, data in files.items()}
    attempt = Attempt(
        job=Job(language="python", stdin=stdin),
        program=Program(path="main.py", source=b"", inline=True),
        env=BASE_ENVIRONMENT,
        snapshot=Snapshot(None, 0, EmptyTree(), contents, entries),
        keeps_changes=False,
        budget=_BUDGET,
        egress=Egress(),
        output=transcript,
        cancelled=asyncio.Future(),
    )
    process = Process(attempt)
    try:
        await process.start(template)
        State(process, layout, library)
        await run_script(process, _REHASH)
        yield process
    except (Stop, Trap) as ending:
        cause = (ending.need or ending.status.value) if isinstance(ending, Stop) else str(ending)
        output = transcript[-3000:].decode(errors="replace")
        raise ServiceError(
            "edge_build_failed", f"Python could not be prepared for the edge: {cause}\n{output}"
        ) from None
    finally:
        process.close()


async def run_script(process: Process, script: Path) -> None:
    file = File(0o644)
    file.data += script.read_bytes()
    process.files.add(process.files.tmp, script.name, file)
    state_of(process).lend(f"exec(open('/tmp/{script.name}').read(), {{}})".encode())
    await process.call("script")
