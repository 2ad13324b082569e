"""An installed twolane runs the main job from any folder."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.service import Service

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
CALLER = """import twolane
with twolane.connect_sync() as client:
    for language, code in ("py", "print(6*7)"), ("js", "console.log(6*7)"), ("sh", "echo 42"):
        result = client.run(language=language, code=code)
        print(result.lane, result.stdout, end="")
"""


def from_wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def from_git(_):
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installation_works_beside_a_users_own_router_and_workspace(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs, project = tmp_path / "venv/bin", tmp_path / "project"
    options = ["--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([programs / "pip", "install", *options, source(tmp_path)], check=True)
    (project / "workspace").mkdir(parents=True)
    for own in ("router.py", "workspace/__init__.py"):
        (project / own).write_text("raise SystemExit('the wrong module was imported')")
    (project / "caller.py").write_text(CALLER)
    here = {"cwd": project, "env": Service(tmp_path / "home").env, "text": True}
    try:
        called = subprocess.check_output([programs / "python", "caller.py"], **here)
        assert called == "edge 42\nedge 42\nheavy 42\n"
        command = [programs / "twolane", "run", "-l", "py", "-c", "print(1)"]
        assert subprocess.check_output(command, **here) == "1\n"
    finally:
        subprocess.run([programs / "twolane", "down"], check=True, **here)
