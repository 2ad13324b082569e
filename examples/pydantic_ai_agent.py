"""A Pydantic AI agent whose workspace is a sandbox, and whose code runs at the edge."""

import asyncio

from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import twolane
from twolane.adapters.pydantic_ai import TwolaneBackend, run_code_tool

ADD_UP = "open('sum.txt', 'w').write(str(sum(map(int, open('prices.txt')))))"
script = [
    ToolCallPart("shell", {"command": "seq 3 5 > prices.txt"}),
    ToolCallPart("run_code", {"language": "python", "code": ADD_UP}),
    ToolCallPart("shell", {"command": "echo The sum is $(cat sum.txt)"}),
    TextPart("Done."),
]
model = FunctionModel(lambda *_: ModelResponse([script.pop(0)]))  # put your own model here


async def shell(context: RunContext, command: str) -> str:
    """Run a shell command."""
    done = await context.workspace.run(command, shell=True, timeout=60)
    return done.stdout + done.stderr


async def main():
    async with twolane.connect() as client:
        agent = Agent(model, tools=[shell, run_code_tool(client, workspace="pydantic-ai-example")])
        backend = TwolaneBackend(client, workspace="pydantic-ai-example")
        try:
            result = await agent.run("Add up 3, 4 and 5.", workspace=backend)
        finally:
            await backend.kill()
    for message in result.all_messages():
        for part in message.parts:
            if part.part_kind == "tool-return":
                print(f"{part.tool_name}: {part.content}")


asyncio.run(main())
