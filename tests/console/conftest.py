import json

import pytest

from tests.support.service import Service

_CONFIG = """
[edge]
workers = 1
[heavy]
pool = 1
[profiles.small]
limits = {memory_mb = 200}
env = {TIER = "small"}
[profiles.tiny]
inherits = "small"
limits = {timeout_s = 9}
"""


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), config=_CONFIG) as running:
        running.link = running.process.stdout.readline().split()[-1]
        running.http_url = json.loads((running.home / "service.json").read_text())["http_url"]
        yield running
