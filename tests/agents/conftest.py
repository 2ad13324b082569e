import pytest

import twolane
from tests.support.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    config = "[edge]\nworkers = 1\n[heavy]\npool = 1"
    with Service(tmp_path_factory.mktemp("home"), config=config) as running:
        yield running


@pytest.fixture(scope="module")
def sync_client(service):
    with twolane.connect_sync(service.url) as connected:
        yield connected


def pytest_configure(config):
    for marker in ("benchmark", "vcr"):
        config.addinivalue_line("markers", f"{marker}: met on importing langchain-tests")
