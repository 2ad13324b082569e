"""The code interpreter: `/execute` and `/contexts`."""

import codecs
import re
import time
from collections.abc import Awaitable, Callable

import msgspec
from msgspec import Struct
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from twolane import RequestError
from twolane import _operations as operations
from twolane._call import value_of
from twolane._sandbox import Sandbox
from twolane._sandbox_types import CodeContext, Display
from twolane_app.e2b.access import Access, TokenKind
from twolane_app.e2b.errors import not_supported, sandbox_error_reply
from twolane_app.e2b.home import absolute
from twolane_app.http.bodies import json_body, json_reply
from twolane_app.http.endpoint import Endpoint
from twolane_app.http.streaming import Streamed, Write

_PING_S = 5
_QUOTED = re.compile(r"(['\"`]).*\1")
_LANGUAGES: dict[str, operations.KernelLanguage] = {
    "python": "python",
    "javascript": "javascript",
    "js": "javascript",
    "typescript": "typescript",
    "ts": "typescript",
    "bash": "shell",
}
_FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}


class _Execution(Struct, frozen=True):
    code: str
    context_id: str | None = None
    language: str | None = None
    env_vars: dict[str, str] | None = None


class _NewContext(Struct, frozen=True):
    language: str | None = None
    cwd: str | None = None


def interpreter_routes(access: Access) -> list[Route]:
    def route(
        method: str,
        path: str,
        handle: Callable[[Sandbox, Request], Awaitable[Response]],
        tokens: tuple[TokenKind, ...] = ("traffic", "access"),
    ) -> Route:
        endpoint = Endpoint(
            lambda request: handle(access.sandbox(request, *tokens), request), sandbox_error_reply
        )
        return Route(path, endpoint, methods=[method])

    return [
        route("POST", "/execute", _execute, ("access",)),
        route("POST", "/contexts", _create_context),
        route("GET", "/contexts", _list_contexts),
        route("POST", "/contexts/{id}/restart", _restart_context),
        route("DELETE", "/contexts/{id}", _remove_context),
    ]


async def _execute(sandbox: Sandbox, request: Request) -> Response:
    asked = await json_body(request, _Execution)
    if asked.language and asked.context_id:
        raise RequestError("invalid_request", "Give a context or a language, not both.")
    run = operations.RunCode(
        code=asked.code,
        language=_language(asked.language) if asked.language else None,
        context=asked.context_id,
        env=asked.env_vars or {},
    )

    async def produce(write: Write) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")
        decoders = {"stdout": decoder("replace"), "stderr": decoder("replace")}

        async def output(stream: str, data: bytes, *, is_last: bool = False) -> None:
            if text := decoders[stream].decode(data, is_last):
                await write(_line(stream, text=text, timestamp=time.time_ns()))

        async with sandbox._calling(run) as call:
            async for piece in call:
                if piece.stream == "json":
                    await write(_event(value_of(piece, operations.CodeEvent)))
                else:
                    await output(piece.stream, piece.data)
        for stream in decoders:
            await output(stream, b"", is_last=True)
        await write(_line("end_of_execution"))

    return Streamed(produce, "application/x-ndjson", ping=(_line("keepalive"), _PING_S))


def _event(event: operations.CodeEvent) -> bytes:
    if event.display:
        return _line("result", **_result(event.display))
    if event.error:
        return _line("error", **asdict(event.error))
    return _line("number_of_executions", execution_count=event.count)


def _result(display: Display) -> dict[str, object]:
    formats = display.formats.items()
    known = {_FORMATS[name]: value for name, value in formats if name in _FORMATS}
    extra = {name: value for name, value in formats if name not in _FORMATS}
    if isinstance(text := known.get("text"), str):
        known["text"] = _unquoted(text)
    return known | {"is_main_result": display.is_value} | ({"extra": extra} if extra else {})


def _unquoted(text: str) -> str:
    """E2B gives a string's value without the quotes that its language prints around it."""
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _line(kind: str, **fields: object) -> bytes:
    line = msgspec.json.encode({"type": kind, **fields})
    for line_break in "\x85\u2028\u2029":  # to Python's clients, though not to JSON
        line = line.replace(line_break.encode(), b"\\u%04x" % ord(line_break))
    return line + b"\n"


async def _create_context(sandbox: Sandbox, request: Request) -> Response:
    asked = await json_body(request, _NewContext)
    language = _language(asked.language or "python")
    return json_reply(_described(await sandbox.create_context(language, cwd=absolute(asked.cwd))))


async def _list_contexts(sandbox: Sandbox, _: Request) -> Response:
    return json_reply(list(map(_described, await sandbox.contexts())))


async def _restart_context(sandbox: Sandbox, request: Request) -> Response:
    await sandbox.restart_context(request.path_params["id"])
    return json_reply({})


async def _remove_context(sandbox: Sandbox, request: Request) -> Response:
    await sandbox.remove_context(request.path_params["id"])
    return json_reply({})


def _language(name: str) -> operations.KernelLanguage:
    if language := _LANGUAGES.get(name.strip().lower()):
        return language
    raise not_supported(f"the language {name[:40]!r}", f"Use one of: {', '.join(_LANGUAGES)}.")


def _described(context: CodeContext) -> dict[str, str]:
    language = "bash" if context.language == "shell" else context.language
    return {"id": context.id, "language": language, "cwd": context.cwd}
