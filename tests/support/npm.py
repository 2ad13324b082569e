"""Runs a JavaScript program beside packages from npm."""

import shutil
import subprocess

import platformdirs

_OPTIONS = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-package-lock"]


def run_with_packages(program, packages, env):
    """Returns what it printed."""
    project = platformdirs.user_cache_path("twolane") / "tests" / f"npm-{program.stem}"
    project.mkdir(parents=True, exist_ok=True)
    subprocess.run(["npm", "install", "--prefix", project, *_OPTIONS, *packages], check=True)
    return subprocess.check_output(["node", shutil.copy(program, project)], env=env, text=True)
