import os
import shutil
import subprocess
from pathlib import Path

PACKAGES = ["e2b@2.52.0", "@e2b/code-interpreter@2.8.0"]  # the newest for Node 20


def test_the_core_flow_in_javascript(service, cache_dir):
    project = cache_dir / "tests" / "e2b-npm"
    project.mkdir(parents=True, exist_ok=True)
    options = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-package-lock"]
    subprocess.run(["npm", "install", "--prefix", project, *options, *PACKAGES], check=True)
    program = shutil.copy(Path(__file__).parent / "npm" / "core_flow.mjs", project)
    env = os.environ | service.variables
    assert subprocess.check_output(["node", program], env=env, text=True) == "done\n"
