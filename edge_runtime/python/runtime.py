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

# These three only let a job skip an attempt that would fail. The guest's own guards decide.
_SCANNED = ("os", "hashlib")
_SUPPLIED = {
    *("dup2", "fchmod", "get_terminal_size", "getegid", "geteuid", "getgid", "getuid"),
    *("listxattr", "pbkdf2_hmac", "register_at_fork", "umask"),
}
_STARTERS = {
    "subprocess": "run Popen call check_call check_output getoutput getstatusoutput",
    "socket": "socket",
    "multiprocessing": "Pool Manager",
}


def load_python(cache_dir: Path, report: Callable[[str], None]) -> Guest:
    return PythonGuest(ensure_built(cache_dir, report))


class PythonGuest(Guest):
    def __init__(self, build: Build) -> None:
        self._template, self._layout = build.load()
        self._library = Library(build.archive)
        self._modules = frozenset(build.modules.read_text().split())
        self._lacking = frozenset(gaps().modules)
        self._members = {
            module: frozenset(found.functions) - _SUPPLIED
            for module, found in gaps().names.items()
            if module in _SCANNED
        } | {module: frozenset(names.split()) for module, names in _STARTERS.items()}

    def lacks_module(self, name: str) -> bool:
        return name in self._lacking or name.partition(".")[0] not in self._modules

    def lacking_members(self, module: str) -> frozenset[str]:
        return self._members.get(module, frozenset())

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
