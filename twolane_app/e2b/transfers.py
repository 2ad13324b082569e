"""`/files`: a file's content, on its way in or out."""

import posixpath
from collections.abc import AsyncIterator

from python_multipart.multipart import parse_options_header
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from twolane import RequestError
from twolane import _operations as operations
from twolane._sandbox import Sandbox
from twolane._sandbox_messages import PIECE_BYTES
from twolane._sandbox_types import PathInfo
from twolane_app.e2b.access import Access
from twolane_app.e2b.errors import sandbox_error_reply
from twolane_app.e2b.home import absolute, user_named
from twolane_app.http.bodies import json_reply
from twolane_app.http.endpoint import Endpoint
from twolane_app.http.streaming import Streamed, Write
from twolane_app.http.uploads import body_of, files_in_form

_METADATA = "x-metadata-"


def transfer_routes(access: Access) -> list[Route]:
    async def download(request: Request) -> Response:
        return _download(await access.sandbox_for_file(request, "read"), request)

    async def upload(request: Request) -> Response:
        return await _upload(await access.sandbox_for_file(request, "write"), request)

    return [
        Route("/files", Endpoint(download, sandbox_error_reply), methods=["GET"]),
        Route("/files", Endpoint(upload, sandbox_error_reply), methods=["POST"]),
    ]


def _download(sandbox: Sandbox, request: Request) -> Response:
    asked = request.query_params
    read = operations.ReadFile(
        path=absolute(asked.get("path")), user=user_named(asked.get("username"))
    )

    async def produce(write: Write) -> None:
        async with sandbox._calling(read) as call:
            await call.value(PathInfo)
            async for piece in call:
                await write(piece.data)

    response = Streamed(produce, "application/octet-stream")
    response.headers["x-content-type-options"] = "nosniff"  # a browser must not run it as our page
    return response


async def _upload(sandbox: Sandbox, request: Request) -> Response:
    path, user = request.query_params.get("path"), user_named(request.query_params.get("username"))
    headers = request.headers.items()
    metadata = {name[len(_METADATA) :]: it for name, it in headers if name.startswith(_METADATA)}

    async def store(name: str | None, content: AsyncIterator[bytes]) -> object:
        if not name:
            raise RequestError("invalid_request", "An uploaded file needs a path.")
        write = operations.WriteFile(path=absolute(name), user=user, metadata=metadata)
        info = await _write(sandbox, write, content)
        base = posixpath.basename(info.path)
        return {"name": base, "path": info.path, "type": "file", "metadata": info.metadata}

    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type != b"multipart/form-data":
        return json_reply([await store(path, body_of(request))])
    files = files_in_form(body_of(request), options.get(b"boundary", b""))
    # The query's path wins, for that is the one that a signature covers.
    is_fixed = path is not None
    return json_reply([await store(path if is_fixed else name, it) async for name, it in files])


async def _write(
    sandbox: Sandbox, write: operations.WriteFile, content: AsyncIterator[bytes]
) -> PathInfo:
    batch = await _batch(content)
    is_whole = len(batch) < PIECE_BYTES
    async with sandbox._calling(write, batch if is_whole else None) as call:
        while not is_whole:
            is_whole = len(batch) < PIECE_BYTES
            await call.send(batch, more=not is_whole)
            batch = b"" if is_whole else await _batch(content)
        info: PathInfo = await call.value(PathInfo)
        await call.values()
    return info


async def _batch(content: AsyncIterator[bytes]) -> bytes:
    """Enough to fill a request, or else all that is left."""
    batch = bytearray()
    while len(batch) < PIECE_BYTES and (piece := await anext(content, None)) is not None:
        batch += piece
    return bytes(batch)
