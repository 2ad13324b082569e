import json

import httpx
import pytest
from e2b import Sandbox

import twolane
from tests.support.service import Service

CONFIG = """
[edge]
workers = 1
[heavy]
pool = 1
[profiles.rooted]
user = "root"
[profiles.brief]
max_limits = {timeout_s = 100}
[profiles.online]
allow_hosts = ["a.example.test", "b.example.test"]
"""


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """With the SDKs pointed at it, as by `eval "$(twolane env)"`."""
    home = tmp_path_factory.mktemp("home")
    with (
        Service(home, "--http-port", "0", config=CONFIG) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        running.variables = json.loads(running.cli("env", "--json").stdout)
        for name, value in running.variables.items():
            if name.startswith("E2B_"):
                patch.setenv(name, value)
        yield running


@pytest.fixture(scope="package")
def sandbox(service):
    with Sandbox.create(timeout=900) as shared:
        yield shared


@pytest.fixture
def create(service):
    made = []

    def create(*template, **options):
        made.append(Sandbox.create(*template, **options))
        return made[-1]

    yield create
    for each in made:
        each.kill()


@pytest.fixture
def client(service):
    with twolane.connect_sync(service.url) as connected:
        yield connected


@pytest.fixture
def http(service):
    with httpx.Client(base_url=service.variables["TWOLANE_URL"], timeout=60) as bare:
        yield bare


@pytest.fixture
def envd(sandbox):
    """The headers of a request to the shared sandbox."""
    return {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-Access-Token": sandbox._envd_access_token}
