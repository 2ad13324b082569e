"""Claiming an environment's work, and serving several sessions at once."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import anyio
from anthropic import APIStatusError, AsyncAnthropic
from anthropic.lib.environments import DEFAULT_MAX_IDLE, BetaAnyRunnableTool, EnvironmentWorker
from anthropic.lib.tools.agent_toolset import AgentToolContext
from anthropic.types.beta.environments import BetaSelfHostedWork

from twolane import Client, RequestError, TwolaneError
from twolane.adapters.anthropic._guest_link import GuestLink
from twolane.adapters.anthropic._mounted_store import MountedStore
from twolane.adapters.anthropic._session import IDLE_S, AgentSession, Session, workspace_of
from twolane.adapters.anthropic._threads import Threads
from twolane.adapters.anthropic._tools import NAMES, SandboxTools

logger = logging.getLogger(__name__)

ToolMaker: TypeAlias = Callable[[AgentSession], Sequence[BetaAnyRunnableTool]]

_FIELDS = ("profile", "image", "packages", "env", "allow_hosts", "secrets", "limits", "labels")


async def run_worker(
    client: Client,
    *,
    environment_id: str | None = None,
    environment_key: str | None = None,
    anthropic: AsyncAnthropic | None = None,
    tools: Sequence[BetaAnyRunnableTool | ToolMaker] = (),
    sandbox: Mapping[str, Any] = {},
    max_sessions: int = 4,
    idle_s: float = DEFAULT_MAX_IDLE,
) -> None:
    """Serve a self-hosted environment until cancelled.

    Each of `tools` is a custom tool, or a function that makes some for each `AgentSession`.
    `sandbox` has fields for `client.sandboxes.create`. A session is let go after `idle_s`.
    """
    environment_id = _required(environment_id, "ANTHROPIC_ENVIRONMENT_ID")
    key = _required(environment_key, "ANTHROPIC_ENVIRONMENT_KEY")
    if max_sessions < 1 or not idle_s >= 0:
        message = "A worker serves at least one session, and its idle time cannot be below 0."
        raise RequestError("invalid_limit", message)
    _check_tools([each for each in tools if not _is_maker(each)])
    await _check_sandbox(client, sandbox, key)
    async with AsyncExitStack() as stack:
        api = anthropic or await stack.enter_async_context(AsyncAnthropic(auth_token=key))
        await _Worker(client, api, key, tools, sandbox, idle_s).run(environment_id, max_sessions)


class _Worker:
    def __init__(
        self,
        client: Client,
        api: AsyncAnthropic,
        key: str,
        tools: Sequence[Any],
        fields: Mapping[str, Any],
        idle_s: float,
    ) -> None:
        self._client = client
        self._api = api
        self._key = key
        self._tools = tools
        self._fields = fields
        self._idle_s = idle_s

    async def run(self, environment_id: str, max_sessions: int) -> None:
        items = self._api.beta.environments.work.poller(
            environment_id=environment_id, environment_key=self._key, auto_stop=False
        )
        room = anyio.Semaphore(max_sessions)
        logger.info("Serving the environment %s.", environment_id)
        async with anyio.create_task_group() as sessions:
            try:
                while True:
                    await room.acquire()  # before claiming, so that other workers get the rest
                    sessions.start_soon(self._serve, await anext(items), room)
            except APIStatusError as error:
                refusal = error  # the sessions that are open have tokens of their own, and go on
                logger.error("No more work is taken: %s", error)
        message = (
            f"Anthropic refuses to give out work for {environment_id}: {refusal.message}. "
            "Check the environment's id and key."
        )
        raise RequestError("environment_refused", message)

    async def _serve(self, item: BetaSelfHostedWork, room: anyio.Semaphore) -> None:
        try:
            if item.data.type == "session":
                await self._serve_session(item)
            else:
                work = self._api.with_options(auth_token=self._key).beta.environments.work
                await work.stop(item.id, environment_id=item.environment_id, force=True)
        except (TwolaneError, APIStatusError) as error:
            logger.error("The work item %s failed: %s", item.id, error)
        except Exception:
            logger.exception("The work item %s failed.", item.id)
        finally:
            room.release()

    async def _serve_session(self, item: BetaSelfHostedWork) -> None:
        with TemporaryDirectory(prefix="twolane-skills-") as folder:
            skills = Path(folder, "skills")
            session = Session(self._client, item.data.id, self._fields, skills, self._key)
            worker = EnvironmentWorker(
                self._api,
                environment_key=self._key,
                workdir=folder,  # where the SDK unpacks skills, and nothing else
                tools=lambda context: self._tools_for(session, context),
                max_idle=self._idle_s,
                max_concurrent_calls=1,
                memory_sync_interval=None,  # the SDK's own would put the stores on this host
            )
            logger.info("Took the session %s, in %s.", session.id, session.workspace.name)
            async with anyio.create_task_group() as chores:
                chores.start_soon(session.tend)
                try:
                    await worker.handle_item(
                        work_id=item.id,
                        environment_id=item.environment_id,
                        session_id=session.id,
                        work_secret=item.secret,
                    )
                except (TwolaneError, APIStatusError) as error:
                    logger.error("The session %s cannot be served: %s", session.id, error)
                finally:
                    chores.cancel_scope.cancel()
                    await session.close()
                    logger.info("Let the session %s go.", session.id)

    def _tools_for(self, session: Session, context: AgentToolContext) -> list[BetaAnyRunnableTool]:
        api, described = context.client, context.session
        assert api
        assert described
        stores = [each for each in described.resources if each.type == "memory_store"]
        if stores and api.auth_token == self._key:
            message = "It has memory stores, and its work item has no token to reach them with."
            raise RequestError("no_sessions_token", message)
        session.stores = [MountedStore(api, each) for each in stores]
        custom: list[BetaAnyRunnableTool] = []
        for each in self._tools:
            custom += each(AgentSession(session)) if _is_maker(each) else [each]
        _check_tools(custom)
        return [*SandboxTools(session, Threads(api, described)).all(), *custom]


def _required(given: str | None, variable: str) -> str:
    if value := (given or os.environ.get(variable, "")).strip():
        return value
    what = variable.removeprefix("ANTHROPIC_ENVIRONMENT_").lower()
    raise RequestError("invalid_option", f"The environment's {what} is missing. Set {variable}.")


def _is_maker(given: object) -> bool:
    return callable(given) and not hasattr(given, "call")


def _check_tools(tools: Sequence[Any]) -> None:
    names = set(NAMES)
    for tool in tools:
        if not (hasattr(tool, "call") and isinstance(name := getattr(tool, "name", None), str)):
            message = f"{tool!r:.80} is not a tool. Make one with `anthropic.beta_async_tool`."
            raise RequestError("invalid_tool", message)
        if name in names:
            raise RequestError("invalid_tool", f"There is already a tool named {name}.")
        names.add(name)


async def _check_sandbox(client: Client, fields: Mapping[str, Any], key: str) -> None:
    """With a trial sandbox, so that no work is claimed that cannot be done."""
    if unknown := fields.keys() - set(_FIELDS):
        message = f"`sandbox` takes {', '.join(_FIELDS)}, and not {', '.join(sorted(unknown))}."
        raise RequestError("invalid_option", message)
    if key in repr(fields):
        message = "A sandbox would hold the environment key, which agents must not see."
        raise RequestError("invalid_option", message)
    try:
        trial = await client.sandboxes.create(
            **fields, workspace=workspace_of("trial"), idle_s=IDLE_S
        )
    except TwolaneError as error:
        if error.code == "no_room":  # sessions wait for it
            return
        raise
    async with trial:
        await GuestLink(trial).prepare(key)
