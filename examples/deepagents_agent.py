"""A deep agent whose shell and file tools work in a sandbox, and whose code runs at the edge."""

from deepagents import create_deep_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage

import twolane
from twolane.adapters.deepagents import TwolaneBackend, run_code_tool


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def calling(tool, **arguments):
    return AIMessage("", tool_calls=[{"id": tool, "name": tool, "args": arguments}])


ADD_UP = "open('sum.txt', 'w').write(str(sum(map(int, open('prices.txt')))))"
script = [
    calling("write_file", file_path="/workspace/prices.txt", content="3\n4\n5\n"),
    calling("run_code", language="python", code=ADD_UP),
    calling("execute", command="echo The sum is $(cat sum.txt)"),
    AIMessage("Done."),
]
model = ScriptedModel(messages=iter(script))  # put your own model here
WHEN_IDLE = {"on_idle": "pause", "auto_resume": True}  # by default it would be killed

with (
    twolane.connect_sync() as client,
    client.sandboxes.create(workspace="deepagents-example", **WHEN_IDLE) as sandbox,
):
    agent = create_deep_agent(
        model,
        backend=TwolaneBackend(sandbox),
        tools=[run_code_tool(client, workspace="deepagents-example")],
    )
    for message in agent.invoke({"messages": "Add up 3, 4 and 5."})["messages"]:
        if isinstance(message, ToolMessage):
            print(f"{message.name}: {message.text}")
