"""Every route of the API. One port serves what E2B spreads over many hosts."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeAlias

from anyio.abc import TaskGroup
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from router.profiles import Profile
from twolane import RequestError
from twolane_app.e2b import life_cycle, listing, snapshots
from twolane_app.e2b.access import ENVD_PORT, INTERPRETER_PORT, Access, target_of
from twolane_app.e2b.errors import error_reply, not_supported, sandbox_error_reply
from twolane_app.e2b.filesystem import filesystem_routes
from twolane_app.e2b.interpreter import interpreter_routes
from twolane_app.e2b.ports import Forwarded
from twolane_app.e2b.processes import process_routes
from twolane_app.e2b.transfers import transfer_routes
from twolane_app.e2b.watching import watching_routes
from twolane_app.http.credentials import Caller, Credentials
from twolane_app.http.endpoint import Endpoint

_Handler: TypeAlias = Callable[[Caller, Request], Awaitable[Response]]

_BUILDS = "template builds and tags", "A template is a profile. See docs/profiles.md."
_UNSUPPORTED = {
    "/templates": _BUILDS,
    "/default-templates": _BUILDS,
    "/v2/templates": _BUILDS,
    "/v3/templates": _BUILDS,
    "/volumes": ("volumes", "Attach a workspace, by the metadata key `workspace`."),
    "/secrets": ("E2B's secrets", "Use `twolane secrets`."),
    "/events": ("events", "Use `twolane audit`."),
    "/sandboxes/": ("this route", "See docs/e2b.md."),
    "/v2/sandboxes/": ("this route", "See docs/e2b.md."),
}


def e2b_routes(
    credentials: Credentials, profiles: Mapping[str, Profile], tasks: TaskGroup
) -> list[BaseRoute]:
    """Put these first: a request that names a sandbox is that sandbox's, whatever its path."""
    access = Access(credentials)
    return [
        _SandboxTraffic(access, tasks),
        *transfer_routes(access),  # for signed URLs, which name no sandbox
        *_control_routes(access, profiles),
    ]


def _control_routes(access: Access, profiles: Mapping[str, Profile]) -> list[Route]:
    def route(method: str | None, path: str, handle: _Handler) -> Route:
        endpoint = Endpoint(lambda request: handle(access.caller(request), request), error_reply)
        return Route(path, endpoint, methods=[method] if method else None)

    async def refuse(why: tuple[str, str], *_: object) -> Response:
        raise not_supported(*why)

    connect = partial(life_cycle.connect, profiles)
    return [
        route("POST", "/v2/sandboxes", partial(life_cycle.create, profiles)),
        route("POST", "/sandboxes", partial(life_cycle.create, profiles)),
        route("POST", "/v2/sandboxes/{id}/connect", connect),
        route("POST", "/sandboxes/{id}/connect", connect),
        route("POST", "/sandboxes/{id}/resume", connect),
        route("POST", "/sandboxes/{id}/pause", life_cycle.pause),
        route("POST", "/sandboxes/{id}/timeout", life_cycle.set_timeout),
        route("PUT", "/sandboxes/{id}/paused-retention", life_cycle.set_retention),
        route("PUT", "/sandboxes/{id}/network", partial(life_cycle.set_network, profiles)),
        route("DELETE", "/sandboxes/{id}", life_cycle.kill),
        route("GET", "/v2/sandboxes", partial(listing.list_sandboxes, profiles)),
        route("GET", "/sandboxes", listing.list_running),
        route("GET", "/sandboxes/{id}", listing.describe),
        route("GET", "/sandboxes/{id}/metrics", listing.metrics),
        route("POST", "/sandboxes/{id}/fork", snapshots.fork),
        route("POST", "/sandboxes/{id}/snapshots", snapshots.create),
        route("GET", "/snapshots", snapshots.list_snapshots),
        route("DELETE", "/templates/{id}", snapshots.delete),
        *(
            route(None, start + "{rest:path}", partial(refuse, why))
            for start, why in _UNSUPPORTED.items()
        ),
    ]


class _SandboxTraffic(BaseRoute):
    """Requests that name a sandbox and a port, in their headers or their host."""

    def __init__(self, access: Access, tasks: TaskGroup) -> None:
        self._access = access
        health = Route("/health", Endpoint(self._health, sandbox_error_reply), methods=["GET"])
        envd = [
            *process_routes(access),
            *transfer_routes(access),
            *filesystem_routes(access),
            *watching_routes(access, tasks),
        ]
        unknown = Endpoint(self._unknown, sandbox_error_reply)
        self._ours: dict[str, ASGIApp] = {
            str(port): Router([*routes, health], redirect_slashes=False, default=unknown)
            for port, routes in ((ENVD_PORT, envd), (INTERPRETER_PORT, interpreter_routes(access)))
        }

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        target = target_of(Headers(scope=scope))
        return (Match.FULL, {"port": target.port}) if target else (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._ours.get(scope["port"]) or Endpoint(self._forward, sandbox_error_reply)
        await application(scope, receive, send)

    async def _health(self, request: Request) -> Response:
        info = await self._access.sandbox(request, "access", "traffic").info()
        if info.state != "running":
            raise RequestError("sandbox_paused", f"It is {info.state}.")
        return Response(status_code=204)

    async def _forward(self, request: Request) -> Response:
        sandbox = self._access.sandbox(request, "traffic", "access")
        return Forwarded(sandbox, request.scope["port"], request)

    async def _unknown(self, request: Request) -> Response:
        self._access.sandbox(request, "access", "traffic")
        raise not_supported("this route")
