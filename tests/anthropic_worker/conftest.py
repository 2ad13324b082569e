import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import twolane
from tests.support.managed_agents import ENVIRONMENT_ID, ENVIRONMENT_KEY, managed_agents
from tests.support.service import TWOLANE, Service

CONFIG = """
[edge]
workers = 1

[heavy]
pool = 1
"""
WORKER = [*TWOLANE, "anthropic-worker"]
TOOLS = ["--tool", "custom_tools:add", "--tool", "custom_tools:for_session"]


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """It has the key among its variables, as when one shell starts both it and the worker."""
    env = {"ANTHROPIC_ENVIRONMENT_KEY": ENVIRONMENT_KEY}
    with Service(tmp_path_factory.mktemp("home"), config=CONFIG, env=env) as running:
        yield running


@pytest.fixture
def client(service):
    with twolane.connect_sync(service.url) as connected:
        yield connected


@contextmanager
def _running(service, api, command, env=(), **options):
    ours = {name: value for name, value in service.env.items() if "ANTHROPIC" not in name}
    ours |= {
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_ENVIRONMENT_ID": ENVIRONMENT_ID,
        "ANTHROPIC_ENVIRONMENT_KEY": ENVIRONMENT_KEY,
        "NO_PROXY": "127.0.0.1",
    }
    here = Path(__file__).parent
    with subprocess.Popen(command, env=ours | dict(env), cwd=here, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def served_api(service):
    with managed_agents() as api, _running(service, api, [*WORKER, "--idle", "0.1", *TOOLS]):
        yield api


@pytest.fixture
def api(served_api):
    """An environment that has a worker. The sessions that a test makes end with it."""
    earlier = set(served_api.sessions)
    yield served_api
    for session_id in served_api.sessions.keys() - earlier:
        served_api.sessions[session_id].terminate()


@pytest.fixture(scope="session")
def agent(served_api):
    """One session, for tests that leave it as good as new."""
    return served_api.session()


@pytest.fixture
def bare_api():
    """An environment with no worker but those of `start_worker`."""
    with managed_agents() as api:
        yield api


@pytest.fixture
def start_worker(service, bare_api):
    with ExitStack() as stack:

        def start(*arguments, program=WORKER, **options):
            running = _running(service, bare_api, [*program, *arguments], **options)
            return stack.enter_context(running)

        yield start
