"""twolane for the OpenAI Agents SDK."""

from functools import partial
from typing import Any

from twolane import Client, SyncClient
from twolane.adapters._either_client import async_client, on_loop_of
from twolane.adapters._extras import needing

with needing("openai-agents"):
    from agents import FunctionTool, ToolOutputImage, ToolOutputText, function_tool

    from twolane.adapters._code_runner import DESCRIPTION, Code, CodeRunner, Language, Timeout

__all__ = ["run_code_tool"]


def run_code_tool(client: Client | SyncClient, *, workspace: str, **fields: Any) -> FunctionTool:
    """The tool `run_code`. Each call is a job on that workspace, with these fields of a job."""
    runner = CodeRunner(async_client(client), workspace, fields)

    async def run_code(
        language: Language, code: Code, timeout_s: Timeout = None
    ) -> str | list[ToolOutputText | ToolOutputImage]:
        reply = await on_loop_of(client, partial(runner.run_job, language, code, timeout_s))
        images = [
            ToolOutputImage(image_url=f"data:{each.media_type};base64,{each.base64}")
            for each in reply.images
        ]
        return [ToolOutputText(text=reply.text), *images] if images else reply.text

    return function_tool(run_code, description_override=DESCRIPTION)
