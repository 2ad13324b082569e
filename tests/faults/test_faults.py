"""Runs of the harness, each in a process of its own, since it enters new namespaces."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def trial(logs, arguments):
    command = [sys.executable, "-m", "tests.faults", "--logs", logs, *arguments.split()]
    root = Path(__file__).parents[2]
    ran = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True)
    print(ran.stdout)
    return ran


def test_nothing_is_lost_or_repeated_in_a_short_run(tmp_path):
    kinds = "kill-worker stop-worker kill-leader"
    ran = trial(tmp_path, f"--seed 1 --jobs 200 --faults 3 --patience 120 --kinds {kinds}")
    assert "200 jobs, 3 faults" in ran.stdout
    assert "Violations: none" in ran.stdout
    assert ran.returncode == 0


def test_the_checker_fails_without_the_conditional_write(tmp_path):
    ran = trial(tmp_path, "--seed 1 --jobs 150 --faults 0 --patience 8 --edge-only --unconditional")
    assert re.search(r"versions: \d+ jobs claim", ran.stdout)
    assert ran.returncode == 1


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_nothing_is_lost_or_repeated_in_a_long_run(tmp_path):
    ran = trial(tmp_path, "--seed 1 --jobs 10000 --faults 50")
    assert "10000 jobs, 50 faults" in ran.stdout
    assert "Violations: none" in ran.stdout
    assert ran.returncode == 0
