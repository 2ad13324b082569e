"""The console's routes, and who may use them.

There is no cookie. Cookies ignore ports, so a server that a sandbox has on this host would get it.
The script sends a token in a header instead, which another site can neither read nor set.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from router.profiles import Profile
from router.storage import Storage
from twolane import RequestError, TwolaneError
from twolane_app.console import audit, jobs, overview, profiles, sandboxes, tokens, workspaces
from twolane_app.console.rendering import render
from twolane_app.console.visit import Visit
from twolane_app.http.bodies import json_body, json_reply
from twolane_app.http.credentials import Caller, Credentials, is_same
from twolane_app.http.endpoint import Endpoint

_View: TypeAlias = Callable[[Visit], Awaitable[Response]]

_STATIC = Path(__file__).with_name("static")
_JOB, _SANDBOX = "/jobs/{principal}/{id}", "/sandboxes/{principal}/{id}"
_PAGES: dict[str, _View] = {
    "/": overview.page,
    "/jobs": jobs.history,
    _JOB: jobs.detail,
    "/sandboxes": sandboxes.listing,
    _SANDBOX: sandboxes.detail,
    "/workspaces": workspaces.listing,
    "/workspaces/{name}": workspaces.files,
    "/workspaces/{name}/history": workspaces.history,
    "/workspaces/{name}/diff": workspaces.diff,
    "/workspaces/{name}/blame": workspaces.blame,
    "/workspaces/{name}/download": workspaces.download,
    "/audit": audit.page,
    "/profiles": profiles.page,
}
_ACTIONS: dict[str, _View] = {
    "/jobs": jobs.try_job,
    f"{_JOB}/cancel": jobs.cancel,
    f"{_JOB}/again": jobs.run_again,
    "/sandboxes": sandboxes.start,
    f"{_SANDBOX}/pause": sandboxes.pause,
    f"{_SANDBOX}/resume": sandboxes.resume,
    f"{_SANDBOX}/stop": sandboxes.stop,
    f"{_SANDBOX}/run": sandboxes.run_command,
    "/workspaces/{name}/revert": workspaces.revert,
    "/workspaces/{name}/apply": workspaces.apply,
}
_SAFETY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        b"img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_STATUS_BY_CODE = {"unauthenticated": 401, "not_permitted": 403}


class _Proof(Struct, frozen=True):
    link: str = ""
    name: str = ""
    key: str = ""


def console_routes(
    storage: Storage, credentials: Credentials, known_profiles: Mapping[str, Profile]
) -> list[BaseRoute]:
    async def serve(view: _View, request: Request) -> Response:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (caller := _bearer_of(token, "session", credentials)):
            raise RequestError("unauthenticated", "Your session has ended. Sign in again.")
        return await view(Visit(request, storage, known_profiles, caller.name))

    def route(method: str, path: str, view: _View) -> Route:
        refuse = _error_page if method == "GET" else _error_reply
        return Route(f"/api{path}", Endpoint(partial(serve, view), refuse), methods=[method])

    routes = [
        Route("/sign-in", Endpoint(partial(_sign_in, credentials), _error_reply), methods=["POST"]),
        *(route("GET", path, view) for path, view in _PAGES.items()),
        *(route("POST", path, view) for path, view in _ACTIONS.items()),
        Route("/api/{rest:path}", Endpoint(partial(serve, _no_such_page), _error_page)),
        *(Route(f"/{file.name}", partial(_static, file)) for file in _STATIC.iterdir()),
        Route("/", partial(_static, _STATIC / "index.html")),
    ]
    to_console = RedirectResponse("/console/")
    return [
        Route("/", to_console),
        Route("/console", to_console),
        Mount("/console", partial(_guarded, Router(routes, redirect_slashes=False))),
    ]


def _bearer_of(token: str, use: tokens.Use, credentials: Credentials) -> Caller | None:
    caller = credentials.named(tokens.name_in(token))
    return caller if caller and tokens.is_valid(token, caller.password, use) else None


async def _sign_in(credentials: Credentials, request: Request) -> Response:
    proof = await json_body(request, _Proof)
    if proof.link:
        caller = _bearer_of(proof.link, "link", credentials)
        fault = (
            "This link has expired, or is another service's. `twolane console` prints a new one."
        )
    else:
        named = credentials.named(proof.name.strip().lower())
        caller = named if named and is_same(proof.key.strip(), named.password) else None
        fault = "The name or the key is wrong."
    if caller is None:
        raise RequestError("unauthenticated", fault)
    return json_reply({"token": tokens.new_token(caller.name, caller.password, "session")})


async def _static(file: Path, _: Request) -> Response:
    return FileResponse(file)


async def _no_such_page(_: Visit) -> Response:
    raise RequestError("unknown_page", "There is no such page.")


def _status_of(error: TwolaneError) -> int:
    if not isinstance(error, RequestError):
        return 503
    return _STATUS_BY_CODE.get(error.code, 404 if error.code.startswith("unknown") else 400)


def _error_page(error: TwolaneError) -> Response:
    return render(
        "error", _status_of(error), error=error, may_pass=not isinstance(error, RequestError)
    )


def _error_reply(error: TwolaneError) -> Response:
    return json_reply({"error": error.message}, _status_of(error))


async def _guarded(application: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    async def send_guarded(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message.get("headers", ()), *_SAFETY_HEADERS]
        await send(message)

    await application(scope, receive, send_guarded)
