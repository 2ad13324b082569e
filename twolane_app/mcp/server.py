"""Serving the tools on stdin and stdout."""

import inspect
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import wraps
from importlib.metadata import version
from typing import Any

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations

from twolane import Client, TwolaneError
from twolane.adapters._reply import Reply, some_of
from twolane_app.mcp.tools import Tools

_CLOSING_S = 30


class _StrictServer(MCPServer[Any]):
    """The SDK drops an argument that it does not know, so a misspelt one would seem to work."""

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        schemas = {each.name: each.input_schema for each in await self.list_tools()}
        known = schemas[name]["properties"] if name in schemas else arguments
        if unknown := [each for each in arguments if each not in known]:
            raise ToolError(f"{name} takes {', '.join(known)}, and not {some_of(unknown)}.")
        return await super().call_tool(name, arguments, context)


async def serve(client: Client, workspace: str, fields: Mapping[str, Any]) -> None:
    """Until stdin ends or a signal comes."""
    tools = Tools(client, workspace, fields)
    # A wrong option is the user's to mend, so it fails here and not before the model.
    await client.explain(fields, language="python", code="pass", workspace=workspace)
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_leave_at_signal, signals, tools)
            try:
                await _server(tools, workspace).run_stdio_async()
            finally:
                await _close(tools)
            tasks.cancel_scope.cancel()


def _server(tools: Tools, workspace: str) -> MCPServer[Any]:
    instructions = (
        f"These tools share one versioned folder, the workspace `{workspace}`, which is apart from "
        "the user's own disk. Every change to it is a commit, which `revert` can undo."
    )
    server = _StrictServer(
        "twolane", instructions=instructions, version=version("twolane"), log_level=None
    )
    reading = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    writing = ToolAnnotations(read_only_hint=False, open_world_hint=False)
    hints: dict[Callable[..., Awaitable[Reply]], ToolAnnotations] = {
        tools.run_code: ToolAnnotations(read_only_hint=False),
        tools.read_file: reading,
        tools.write_file: writing,
        tools.list_files: reading,
        tools.history: reading,
        tools.diff: reading,
        tools.revert: writing,
        tools.read_more: reading,
    }
    for tool, hint in hints.items():
        server.add_tool(
            _in_mcp_terms(tool),
            description=inspect.getdoc(tool),
            annotations=hint,
            structured_output=False,
        )
    return server


def _in_mcp_terms(
    tool: Callable[..., Awaitable[Reply]],
) -> Callable[..., Awaitable[CallToolResult]]:
    @wraps(tool)
    async def call(**arguments: Any) -> CallToolResult:
        try:
            reply = await tool(**arguments)
        except TwolaneError as error:
            reply = Reply(error.message, failed=True)
        images = [ImageContent(data=it.base64, mime_type=it.media_type) for it in reply.images]
        return CallToolResult(
            content=[TextContent(text=reply.text), *images], is_error=reply.failed
        )

    return call


async def _leave_at_signal(signals: AsyncIterator[signal.Signals], tools: Tools) -> None:
    number = await anext(signals)
    await _close(tools)
    os._exit(128 + number)  # the SDK reads stdin in a thread, which nothing can interrupt


async def _close(tools: Tools) -> None:
    with anyio.move_on_after(_CLOSING_S, shield=True):
        await tools.close()
