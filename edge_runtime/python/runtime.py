"""Runs Python programs at the edge."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from edge_runtime.endings import Trap, lacks
from edge_runtime.lane import Guest
from edge_runtime.process import Process
from edge_runtime.python.build import Build, ensure_built
from edge_runtime.python.gaps import gaps
from edge_runtime.python.library import Library
from edge_runtime.python.state import State
from router.environment import BASE_ENVIRONMENT

# CPython and the C library read these as they start, which here was before the snapshot.
_READ_AT_START = re.compile(r"_?PYTHON.*|LC_.*|LD_.*|LANG|TZ")
_AS_IN_THE_SNAPSHOT = {*BASE_ENVIRONMENT.items(), ("TZ", "UTC")}


def load_python(cache_dir: Path, report: Callable[[str], None]) -> Guest:
    return PythonGuest(ensure_built(cache_dir, report))


class PythonGuest:
    def __init__(self, build: Build) -> None:
        self._template, self._layout = build.load()
        self._library = Library(build.archive)
        self._modules = frozenset(build.modules.read_text().split())
        self._lacking = frozenset(gaps().modules)

    def lacks_module(self, name: str) -> bool:
        return name in self._lacking or name.partition(".")[0] not in self._modules

    async def run(self, process: Process) -> None:
        _check_environment(process.attempt.env)
        await process.start(self._template)
        State(process, self._layout, self._library)
        await process.call("run")
        raise Trap("the guest returned without an exit code")


def _check_environment(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if (name, value) not in _AS_IN_THE_SNAPSHOT and _READ_AT_START.fullmatch(name):
            raise lacks(f"sets {name}, which Python at the edge cannot follow")
