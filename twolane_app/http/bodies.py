"""Requests and replies in JSON."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from twolane import RequestError

T = TypeVar("T")

MAX_BODY_BYTES = 16 << 20


async def json_body(request: Request, shape: type[T]) -> T:
    """An empty body stands for an empty object."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
        check_size(len(body))
    return decoded(bytes(body) or b"{}", shape)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RequestError("too_large", f"A message may take {MAX_BODY_BYTES >> 20} MiB.")


def decoded(message: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(message, type=shape)
    except (ValueError, RecursionError) as error:
        raise _malformed(error) from None


def query(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except ValueError as error:
        raise _malformed(error) from None


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def _malformed(error: Exception) -> RequestError:
    return RequestError("invalid_request", f"The request is malformed: {str(error)[:300]}.")
