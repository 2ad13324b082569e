"""`twolane sandbox mcp`."""

import json
import random
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from subprocess import PIPE

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

import twolane
from tests.support.service import TWOLANE, eventually

pytestmark = pytest.mark.slow

SERVER = ["python3", "-c", Path(__file__).with_name("stdio_server.py").read_text()]
STUBBORN = ["bash", "-c", "trap '' TERM INT; echo kept > last.txt; echo up; sleep 600"]


@asynccontextmanager
async def session_with(service, *words):
    arguments = [*TWOLANE[1:], "sandbox", "mcp", *words]
    server = StdioServerParameters(command=TWOLANE[0], args=arguments, env=service.env)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield session


async def text_from(session, tool, **arguments):
    return (await session.call_tool(tool, arguments)).content[0].text


@contextmanager
def started(service, *words):
    command = [*TWOLANE, "sandbox", "mcp", *words]
    with subprocess.Popen(command, env=service.env, stdin=PIPE, stdout=PIPE) as process:
        try:
            assert process.stdout.readline() == b"up\n"
            yield process
        finally:
            process.kill()


def sandboxes_on(service, workspace):
    with twolane.connect_sync(service.url) as client:
        return [each for each in client.sandboxes.list() if each.workspace == workspace]


@pytest.mark.anyio
async def test_the_sdk_calls_a_tool_in_a_sandbox_with_no_network(service, client, api, name):
    async with session_with(service, "-w", name, "--", *SERVER) as session:
        (made,) = [each for each in await client.sandboxes.list() if each.workspace == name]
        assert await text_from(session, "note", text="héllo") == f"héllo in {made.id}"
        (server,) = await client.sandboxes.get(made.id).processes()
        assert server.tag == "mcp"
        seen = json.loads(await text_from(session, "network", url=f"http://{api.host}/{name}"))
        assert seen == {"direct": 0, "proxied": 403, "interfaces": ["lo"]}
        assert ("GET", f"/{name}") not in api.requests
    assert await client.workspace(name).read("note.txt") == "héllo".encode()
    eventually(lambda: not sandboxes_on(service, name), within_s=5)


@pytest.mark.anyio
async def test_a_server_gets_the_hosts_and_variables_that_it_is_given(service, client, api):
    await client.secrets.set("MCP_TOKEN", "a-value-to-hide")
    options = ["--allow-host", api.host, "--secret", "MCP_TOKEN", "-e", "COLOUR=red"]
    async with session_with(service, *options, "--", *SERVER) as session:
        seen = json.loads(await text_from(session, "network", url=f"http://{api.host}/"))
        assert (seen["direct"], seen["proxied"]) == (0, 200)
        assert await text_from(session, "variable", name="COLOUR") == "red"
        assert "a-value" not in await text_from(session, "variable", name="MCP_TOKEN")


def test_bytes_and_the_exit_code_pass_unchanged_and_a_given_sandbox_stays(service, shared_id):
    data, server = random.Random(1).randbytes(3 << 20), ["sh", "-c", "cat; echo log >&2; exit 7"]
    words = ["sandbox", "mcp", "--sandbox", shared_id]
    ended = service.cli(*words, "--", *server, input=data, text=False)
    assert (ended.returncode, ended.stderr, ended.stdout == data) == (7, b"log\n", True)
    assert service.cli("sandbox", "info", shared_id).returncode == 0
    refused = service.cli(*words, "--pip", "mcp", "--", "cat")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "packages" in refused.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, None], ids=["signal", "end of input"])
def test_a_server_that_will_not_leave_is_killed_with_its_sandbox(service, name, how):
    with started(service, "-w", name, "--", *STUBBORN) as process:
        process.send_signal(how) if how else process.stdin.close()
        assert process.wait(30) == 137
    assert not sandboxes_on(service, name)
    assert service.cli("ws", "cat", name, "last.txt").stdout == "kept\n"


def test_the_sandbox_of_a_killed_command_expires(service, name):
    with started(service, "-w", name, "--", *STUBBORN):
        assert sandboxes_on(service, name)
    eventually(lambda: not sandboxes_on(service, name), within_s=60)


@pytest.mark.anyio
async def test_a_server_on_the_mcp_package(service):
    code = """
import socket
from mcp.server.mcpserver import MCPServer

server = MCPServer("real")

@server.tool()
def interfaces() -> str:
    return " ".join(name for _, name in socket.if_nameindex())

server.run()
"""
    async with session_with(service, "--pip", "mcp==2.4.1", "--", "python3", "-c", code) as session:
        assert await text_from(session, "interfaces") == "lo"
