"""Gets ready what an attempt reads: its snapshot and its program."""

import base64
import codecs

from router.lane import MAIN_FILES, Program
from twolane import Job, RequestError
from twolane._job import MAX_JOB_BYTES
from workspace.entry import Content, Entry, Kind
from workspace.scope import Scope
from workspace.snapshot import Snapshot
from workspace.store import Store


async def snapshot_for(job: Job, store: Store, scope: Scope) -> Snapshot:
    # Inline whatever their size, as they are never to be stored.
    laid = ((path, text.encode()) for path, text in job.files.items())
    files = {path: Entry(Kind.FILE, Content(len(data), data)) for path, data in laid}
    return await store.snapshot(job.workspace, job.at, files, scope)


async def program_for(job: Job, snapshot: Snapshot) -> Program:
    if job.file is None:
        source = (job.code or "").encode().removeprefix(codecs.BOM_UTF8)
        if job.language == "wasm":
            source = _from_base64(source)
        if job.language == "shell":  # the other languages accept Windows line ends themselves
            source = source.replace(b"\r\n", b"\n")
        return Program(path=MAIN_FILES[job.language], source=source, inline=True)
    entry = snapshot.entry(job.file)
    if entry is None or entry.kind is not Kind.FILE:
        place = f"the workspace {job.workspace}" if job.workspace else "the job's `files`"
        raise RequestError("unknown_path", f"There is no regular file {job.file!r} in {place}.")
    if entry.content.size > MAX_JOB_BYTES:
        raise RequestError("too_large", f"A program may take {MAX_JOB_BYTES >> 20} MiB.")
    return Program(path=job.file, source=await snapshot.contents.read(entry.content), inline=False)


def _from_base64(text: bytes) -> bytes:
    try:
        return base64.b64decode(b"".join(text.split()), validate=True)
    except ValueError as error:
        message = f"A wasm job's `code` is its module in base64, and this is not: {error}."
        raise RequestError("invalid_wasm", message) from None
