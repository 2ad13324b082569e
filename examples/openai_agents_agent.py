"""An agent of the OpenAI Agents SDK, whose jobs in either lane share a workspace."""

from agents import Agent, Runner, ToolCallOutputItem, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import twolane
from twolane.adapters.openai_agents import run_code_tool


def running(language, code):
    return [function_call("run_code", {"language": language, "code": code}, call_id=language)]


script = [
    running("python", "open('sum.txt', 'w').write(str(3 + 4 + 5))"),
    running("shell", "echo The sum is $(cat sum.txt)"),
    [assistant_message("Done.")],
]
model = ScriptedModel(script)  # put your own model here
set_tracing_disabled(True)

with twolane.connect_sync() as client:
    tool = run_code_tool(client, workspace="openai-agents-example")
    result = Runner.run_sync(Agent("adder", model=model, tools=[tool]), "Add up 3, 4 and 5.")

for item in result.new_items:
    if isinstance(item, ToolCallOutputItem):
        print(f"run_code: {item.output}")
