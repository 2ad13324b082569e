"""Each framework's tool, as its framework calls it."""

import base64
import re
from pathlib import Path

import agents
import anyio
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic_ai.models.function import FunctionModel

from tests.agents.pictures import PNG, SAVE_PNG
from twolane import Limits, RequestError
from twolane.adapters import deepagents as for_deepagents
from twolane.adapters import openai_agents as for_openai
from twolane.adapters import pydantic_ai as for_pydantic

pytestmark = pytest.mark.anyio


async def through_deepagents(client, arguments, **fields):
    tool = for_deepagents.run_code_tool(client, **fields)
    call = {"type": "tool_call", "id": "1", "name": "run_code", "args": arguments}
    text, *images = (await tool.ainvoke(call)).content_blocks
    return text["text"], [base64.b64decode(each["base64"]) for each in images]


async def through_pydantic_ai(client, arguments, **fields):
    script = [pydantic_ai.ToolCallPart("run_code", arguments), pydantic_ai.TextPart("Done.")]
    model = FunctionModel(lambda *_: pydantic_ai.ModelResponse([script.pop(0)]))
    agent = pydantic_ai.Agent(model, tools=[for_pydantic.run_code_tool(client, **fields)])
    (returned,) = (await agent.run("Go.")).all_messages()[2].parts
    return returned.model_response_str(), [each.data for each in returned.files]


async def through_openai_agents(client, arguments, **fields):
    script = [[function_call("run_code", arguments, call_id="1")], [assistant_message("Done.")]]
    model = ScriptedModel(script)
    agent = agents.Agent("test", model=model, tools=[for_openai.run_code_tool(client, **fields)])
    await agents.Runner.run(agent, "Go.", run_config=agents.RunConfig(tracing_disabled=True))
    output = model.calls[-1].input[-1]["output"]
    if isinstance(output, str):
        return output, []
    urls = [each["image_url"].removeprefix("data:image/png;base64,") for each in output[1:]]
    return output[0]["text"], list(map(base64.b64decode, urls))


@pytest.fixture(params=[through_deepagents, through_pydantic_ai, through_openai_agents])
def through(request):
    return request.param


def python(code, **more):
    return {"language": "python", "code": code, **more}


async def test_a_saved_picture_reaches_the_model_as_one(through, client, name):
    text, images = await through(client, python(SAVE_PNG), workspace=name, labels={"by": "me"})
    assert "Committed version 1: added dot.png" in text
    assert images == [PNG]
    (commit,) = await client.workspace(name).log()
    assert (commit.lane, commit.labels) == ("edge", {"by": "me"})


async def test_the_models_mistakes_are_told_to_it(through, sync_client, name):
    for arguments, told in [
        ({"language": "Py", "code": "1 / 0"}, "ZeroDivisionError"),
        ({"language": "cobol", "code": ""}, "one of python, javascript"),
        (python("", timeout_s=-1), "above 0"),
    ]:
        assert told in (await through(sync_client, arguments, workspace=name))[0]


async def test_the_model_cannot_outlast_the_tools_limit(client, name):
    arguments = python("import time; time.sleep(600)", timeout_s=1000)
    text, _ = await through_deepagents(
        client, arguments, workspace=name, limits=Limits(timeout_s=0.2)
    )
    assert text.startswith("timed_out")


async def test_long_streams_share_the_room(client, name):
    code = "import sys; print('a' * 50_000 + 'z'); print('b' * 50_000 + 'y', file=sys.stderr)"
    text, _ = await through_deepagents(client, python(code), workspace=name)
    assert 16_000 < len(text) < 16_500
    assert "az\n" in text
    assert text.endswith("by")
    assert text.count("42,002 characters left out. To see them") == 2


async def test_only_a_few_sound_pictures_are_sent(client, name):
    wide = PNG[:16] + (9000).to_bytes(4) + PNG[20:]
    files = {"a": b"no picture", "b": wide, "c": PNG, "d": PNG, "e": PNG}
    code = f"for name, data in {files!r}.items(): open(name + '.PNG', 'wb').write(data)\n"
    code += "open('c.PNG', 'ab').write(bytes(4_000_000))"
    text, images = await through_deepagents(client, python(code), workspace=name)
    assert images == [PNG]
    assert "b.PNG is too large" in text
    assert "c.PNG is too large" in text
    assert "Of 5 images" in text


async def test_cancelling_the_call_cancels_the_job(client, name, monkeypatch):
    started, ids, run = anyio.Event(), [], client.run

    async def watched(*job, **fields):
        ids.append(fields["id"])
        return await run(*job, **fields, on_output=lambda _: started.set())

    monkeypatch.setattr(client, "run", watched)
    tool = for_deepagents.run_code_tool(client, workspace=name)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(tool.ainvoke, python("import time; print(1, flush=True); time.sleep(600)"))
        await started.wait()
        tasks.cancel_scope.cancel()
    assert await client.status(ids[0]) == "cancelled"


@pytest.mark.parametrize("module", [for_deepagents, for_pydantic, for_openai])
def test_a_tool_that_could_never_work_is_not_made(module, sync_client):
    with pytest.raises(TypeError, match="cannot set code, profle"):
        module.run_code_tool(sync_client, workspace="a", profle="data", code="1")
    with pytest.raises(RequestError, match="workspace's name"):
        module.run_code_tool(sync_client, workspace="a b")
    with pytest.raises(TypeError, match="connect_sync"):
        module.run_code_tool("nats://", workspace="a")


def test_the_example_in_the_docs_runs(service, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/frameworks.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.setenv("NATS_URL", service.url)
    exec(example, {})
    assert capsys.readouterr().out.endswith("--- stdout\n42\n")
