"""The routes that make, change and end a sandbox."""

from collections.abc import Mapping

from msgspec import Struct, field
from starlette.requests import Request
from starlette.responses import Response

from router.profiles import Profile
from twolane import RequestError
from twolane._sandbox import Sandbox
from twolane_app.e2b.descriptions import connection
from twolane_app.e2b.errors import not_supported
from twolane_app.e2b.settings import Network, NewSandbox, Timeout, sandbox_id_for, span
from twolane_app.e2b.templates import source_of
from twolane_app.http.bodies import json_body, json_reply
from twolane_app.http.credentials import Caller

_USUAL_IDLE_S = 300


class _Connect(Struct, frozen=True, rename="camel"):
    timeout: Timeout | None = None
    memory: bool | None = None
    cpu_count: float | None = None
    memory_mb: int | None = field(default=None, name="memoryMB")


class _Pause(Struct, frozen=True):
    memory: bool | None = None


class _SetTimeout(Struct, frozen=True):
    timeout: Timeout


class _SetRetention(Struct, frozen=True, rename="camel"):
    paused_retention_seconds: Timeout | None


def named_sandbox(caller: Caller, request: Request) -> Sandbox:
    return caller.client.sandboxes.get(request.path_params["id"])


async def create(profiles: Mapping[str, Profile], caller: Caller, request: Request) -> Response:
    asked = await json_body(request, NewSandbox)
    spec = asked.spec() | source_of(asked.template, profiles)
    if key := request.headers.get("idempotency-key"):
        spec["id"] = sandbox_id_for(caller.name, key)
    try:
        sandbox = await caller.client.sandboxes.create(**spec)
    except RequestError as error:
        if error.code != "unknown_snapshot":
            raise
        raise RequestError(
            "unknown_template",
            f"The template {asked.template[:60]!r} was not found. A template is a profile in "
            "twolane.toml, or a snapshot.",
        ) from None
    return json_reply(connection(await sandbox.info(), caller, request), 201)


async def connect(profiles: Mapping[str, Profile], caller: Caller, request: Request) -> Response:
    sandbox, asked = named_sandbox(caller, request), await json_body(request, _Connect)
    if asked.cpu_count or asked.memory_mb:
        raise not_supported("resizing a sandbox", "Make a new one from its snapshot.")
    info = await sandbox.info()
    state, idle_s = info.state, span(asked.timeout) or _usual_idle_s(profiles.get(info.profile))
    if state == "paused" and asked.memory is False:
        await sandbox.resume(idle_s=_usual_idle_s(profiles.get(info.profile)))
        await sandbox.pause(memory=False)
    info = await sandbox.resume(idle_s=idle_s)
    if state == "lost":  # E2B has no field for this, and silence would hide the loss
        raise RequestError(
            "sandbox_lost", f"{info.lost} The sandbox is running now, so connect once more."
        )
    return json_reply(connection(info, caller, request), 200 if state == "running" else 201)


def _usual_idle_s(profile: Profile | None) -> float:
    """Not the sandbox's last timeout, which may have been the 0 that paused it."""
    if profile is None:
        return _USUAL_IDLE_S
    usual = profile.limits.timeout_s or _USUAL_IDLE_S
    return min(usual, profile.max_limits.timeout_s or usual)


async def pause(caller: Caller, request: Request) -> Response:
    sandbox, asked = named_sandbox(caller, request), await json_body(request, _Pause)
    if (await sandbox.info()).state != "running":
        raise RequestError("sandbox_paused", f"The sandbox {sandbox.id} is already paused.")
    await sandbox.pause(memory=asked.memory is not False)
    return Response(status_code=204)


async def kill(caller: Caller, request: Request) -> Response:
    await named_sandbox(caller, request).kill()
    return Response(status_code=204)


async def set_timeout(caller: Caller, request: Request) -> Response:
    asked = await json_body(request, _SetTimeout)
    await named_sandbox(caller, request).update(idle_s=span(asked.timeout))
    return Response(status_code=204)


async def set_retention(caller: Caller, request: Request) -> Response:
    seconds = (await json_body(request, _SetRetention)).paused_retention_seconds
    await named_sandbox(caller, request).update(keep_paused_s=span(seconds))
    return Response(status_code=204)


async def set_network(
    profiles: Mapping[str, Profile], caller: Caller, request: Request
) -> Response:
    sandbox, hosts = named_sandbox(caller, request), (await json_body(request, Network)).hosts()
    if hosts is None and (profile := profiles.get((await sandbox.info()).profile)):
        hosts = profile.allow_hosts
    await sandbox.update(allow_hosts=hosts or [])
    return Response(status_code=204)
