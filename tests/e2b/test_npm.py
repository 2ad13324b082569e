import os
from pathlib import Path

from tests.support.npm import run_with_packages

PACKAGES = ["e2b@2.52.0", "@e2b/code-interpreter@2.8.0"]  # the newest for Node 20


def test_the_core_flow_in_javascript(service):
    program = Path(__file__).parent / "npm" / "core_flow.mjs"
    assert run_with_packages(program, PACKAGES, os.environ | service.variables) == "done\n"
