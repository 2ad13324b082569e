"""Runs a job's code as `python main.py` would, though the working directory has no such file.

Any image's Python runs this, so it keeps to what 3.8 has. It imports little: every job pays.
"""

from __future__ import annotations

import builtins
import linecache
import os
import sys
import warnings  # noqa: F401  (without it, a warning looks for its line on disk)
from types import ModuleType, TracebackType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

SOURCE = "/.twolane-job/main.py"
MAIN = "/workspace/main.py"
LAUNCHERS = os.path.dirname(__file__)


def load_in_child() -> ModuleType:
    """The program, as a process that `multiprocessing` started afresh needs it."""
    loaded = sys.modules["__main__"]
    if getattr(loaded, "__file__", None) == MAIN:  # forked from a server that has run it
        return loaded
    return _run("__mp_main__")


def _run(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(
        __file__=MAIN, __cached__=None, __builtins__=builtins, __loader__=globals()["__loader__"]
    )
    sys.modules[name] = module
    sys.argv[0] = os.path.basename(MAIN)
    if "multiprocessing.spawn" in sys.modules:
        _redirect_children()
    else:
        sys.meta_path.insert(0, _SpawnWatcher())
    with open(SOURCE, "rb") as file:
        source = file.read()
    # An entry with no time is never checked against the disk.
    lines = [line.decode("utf-8-sig", "replace") + "\n" for line in source.splitlines()]
    linecache.cache[MAIN] = (len(source), None, lines, MAIN)
    exec(compile(source, MAIN, "exec", dont_inherit=True), vars(module))
    return module


class _SpawnWatcher:
    """Waits for the program to import `multiprocessing.spawn`, which is slow to import."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "multiprocessing.spawn":
            return None
        from importlib.util import find_spec

        sys.meta_path.remove(self)
        spec = find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_redirect(module: ModuleType) -> None:
                execute(module)
                _redirect_children()

            spec.loader.exec_module = execute_and_redirect  # type: ignore[method-assign]
        return spec


def _redirect_children() -> None:
    """A new process would read the main module from `MAIN`, where it is not."""
    spawn = vars(sys.modules["multiprocessing.spawn"])
    prepare = spawn["get_preparation_data"]

    def get_preparation_data(name: str) -> dict[str, object]:
        data: dict[str, object] = prepare(name)
        if data.get("init_main_from_path") == MAIN:
            data["init_main_from_path"] = os.path.join(LAUNCHERS, "python_child.py")
        return data

    spawn["get_preparation_data"] = get_preparation_data


def _without_launcher(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    return traceback


def main() -> None:
    if sys.path[0] == LAUNCHERS:
        sys.path[0] = os.path.dirname(MAIN)
    try:
        _run("__main__")
    except SystemExit:
        raise
    except BaseException as error:
        traceback = _without_launcher(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


if __name__ == "__main__":
    main()
