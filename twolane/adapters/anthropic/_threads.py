"""Which of a session's threads a command comes from, so that each has a shell of its own."""

import hashlib

from anthropic import APIError, AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.types.beta import BetaManagedAgentsSession

_PRIMARY = "primary"
_EVENTS_LOOKED_AT = 200


class Threads:
    """The SDK tells a tool only its input, so the call is looked up among the newest events."""

    def __init__(self, client: AsyncAnthropic, session: BetaManagedAgentsSession) -> None:
        self._events = client.beta.sessions.events
        self._session = session
        self._taken: set[str] = set()

    async def shell_for(self, command: str | None) -> str:
        if self._session.agent.multiagent is None:
            return _PRIMARY
        try:
            page = await self._events.list(
                self._session.id,
                order="desc",
                limit=_EVENTS_LOOKED_AT,
                types=["agent.tool_use", "user.tool_result", "agent.tool_result"],
                timeout=20,
            )
        except APIError as error:
            raise ToolError(f"bash: did not run, as its thread is unknown: {error}") from None
        oldest = None
        for event in page.data:
            if event.type == "user.tool_result" or event.type == "agent.tool_result":
                self._taken.add(event.tool_use_id)
            elif event.type == "agent.tool_use" and event.id not in self._taken:
                is_same = event.name == "bash" and event.input.get("command") == command
                oldest = event if is_same and event.evaluated_permission != "deny" else oldest
        if oldest is None:
            return _PRIMARY
        self._taken.add(oldest.id)
        thread = oldest.session_thread_id
        return hashlib.sha256(thread.encode()).hexdigest()[:16] if thread else _PRIMARY
