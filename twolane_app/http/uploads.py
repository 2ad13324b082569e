"""Uploaded bodies, unpacked as they arrive."""

import zlib
from collections.abc import AsyncIterator

import anyio.lowlevel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from twolane import RequestError

_PIECE_BYTES = 256 * 1024
_GZIP = zlib.MAX_WBITS | 16


def body_of(request: Request) -> AsyncIterator[bytes]:
    match request.headers.get("content-encoding", "identity").lower():
        case "identity":
            return request.stream()
        case "gzip":
            return _gunzipped(request.stream())
        case other:
            raise _malformed(f"its encoding is {other[:40]!r}, and only gzip is known")


async def _gunzipped(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    member = zlib.decompressobj(_GZIP)
    async for packed in body:
        while packed:
            if member.eof:
                member = zlib.decompressobj(_GZIP)
            try:
                yield member.decompress(packed, _PIECE_BYTES)
            except zlib.error as error:
                raise _malformed(f"it is not gzip ({error})") from None
            packed = member.unused_data if member.eof else member.unconsumed_tail
            await anyio.lowlevel.checkpoint()
    if not member.eof:
        raise _malformed("its gzip stream is cut short")


async def files_in_form(
    body: AsyncIterator[bytes], boundary: bytes
) -> AsyncIterator[tuple[str, AsyncIterator[bytes]]]:
    """The file name and the content of each part named `file`. Read each before the next."""
    events = _form_events(body, boundary)

    async def content() -> AsyncIterator[bytes]:
        while isinstance(piece := await anext(events), bytes):
            yield piece

    async for event in events:
        if isinstance(event, dict) and event.get(b"name") == b"file":
            try:
                name = event.get(b"filename", b"").decode()
            except UnicodeDecodeError:
                raise _malformed("a file's name is not UTF-8") from None
            yield name, content()


async def _form_events(
    body: AsyncIterator[bytes], boundary: bytes
) -> AsyncIterator[dict[bytes, bytes] | bytes | None]:
    """For each part: the options of its disposition, the pieces of its content, and None."""
    events: list[dict[bytes, bytes] | bytes | None] = []
    name, value, disposition = bytearray(), bytearray(), bytearray()
    has_ended = False

    def on_header_end() -> None:
        if name.lower() == b"content-disposition":
            disposition[:] = value
        name.clear()
        value.clear()

    def on_headers_finished() -> None:
        events.append(parse_options_header(bytes(disposition))[1])
        disposition.clear()

    def on_end() -> None:
        nonlocal has_ended
        has_ended = True

    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                "on_header_end": on_header_end,
                "on_headers_finished": on_headers_finished,
                "on_part_data": lambda data, start, end: events.append(bytes(data[start:end])),
                "on_part_end": lambda: events.append(None),
                "on_end": on_end,
            },
        )
        async for piece in body:
            parser.write(piece)
            for event in events:
                yield event
            events.clear()
    except FormParserError as error:
        raise _malformed(f"its form cannot be read ({error})") from None
    if not has_ended:
        raise _malformed("its form is cut short")


def _malformed(why: str) -> RequestError:
    return RequestError("invalid_request", f"The upload is malformed: {why}.")
