"""langchain-tests' suite, under each line of deepagents that the adapter supports.

The suite describes deepagents 0.6. In 0.7 `write` overwrites, and `glob` gives absolute paths of
files only, which its deny rules rely on. The back end inherits both from the installed release.
"""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUITE = Path(__file__).with_name("langchain_suite.py")
TESTS_IN_SUITE = 86
CONTRADICTED_BY_0_7 = [
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_directories",
    "test_glob_with_question_mark",
    "test_write_existing_file_fails",
]


def not_passing(report, env=None):
    """Skipped tests too. It runs in a process of its own, which can import another deepagents."""
    subprocess.run([sys.executable, "-m", "pytest", SUITE, f"--junitxml={report}"], env=env)
    cases = list(ElementTree.parse(report).iter("testcase"))
    assert len(cases) == TESTS_IN_SUITE
    return sorted(each.get("name") for each in cases if len(each))


@pytest.mark.slow
def test_the_whole_suite_passes_with_the_deepagents_that_it_describes(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, tmp_path / "packages", "deepagents==0.6.12"], check=True)
    paths = filter(None, [str(tmp_path / "packages"), os.environ.get("PYTHONPATH")])
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    assert not_passing(tmp_path / "report.xml", env) == []


@pytest.mark.slow
def test_with_the_pinned_deepagents_only_what_it_contradicts_fails(tmp_path):
    assert not_passing(tmp_path / "report.xml") == CONTRADICTED_BY_0_7
