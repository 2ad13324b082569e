"""langchain-tests' suite as it comes. `test_deepagents_conformance.py` runs this file."""

import pytest
from langchain_tests.integration_tests.sandboxes import SandboxIntegrationTests

from twolane.adapters.deepagents import TwolaneBackend

pytestmark = pytest.mark.anyio


class TestTwolaneBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, sync_client):
        with sync_client.sandboxes.create() as sandbox:
            yield TwolaneBackend(sandbox)
