"""The HTTP port, as a part of the service."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from e2b import Sandbox, SandboxException

from tests.support.service import Service


def test_the_example_in_the_docs_runs(service):
    page = (Path(__file__).parents[2] / "docs" / "e2b.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    env = service.env | service.variables
    assert subprocess.check_output([sys.executable, "-c", example], env=env) == b"HELLO\n"


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = Service(tmp_path).cli("up", "--port", 0, "--http-port", taken.getsockname()[1])
    assert "--http-port 0" in refusal.stderr


@pytest.mark.slow
def test_the_port_and_the_tokens_outlast_a_restart(tmp_path, capfd):
    own = Service(tmp_path, "--lanes", "heavy", config="[heavy]\npool = 0")
    own.start("--port", "0", "--http-port", "0")
    try:
        variables = json.loads(own.cli("env", "--json").stdout)
        names = ("api_url", "sandbox_url", "api_key", "domain")
        options = {each: variables[f"E2B_{each.upper()}"] for each in names}
        sandbox = Sandbox.create(lifecycle={"on_timeout": "pause"}, **options)
        sandbox.files.write("kept", "1")
        streaming = sandbox.commands.run("sleep 600", background=True, timeout=0)
        assert own.stop() == 0
        with pytest.raises(SandboxException):
            streaming.wait()

        own.start()
        assert json.loads(own.cli("env", "--json").stdout) == variables
        assert sandbox.connect().files.read("kept") == "1"
        sandbox.kill()
    finally:
        own.stop()
    assert "Traceback" not in capfd.readouterr().err
