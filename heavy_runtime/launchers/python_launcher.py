"""Runs a program as `python main.py` would, where that alone will not do: the working directory
has no such file, or the program's `handler` is to be called afterwards.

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
    from collections.abc import Awaitable
    from importlib.machinery import ModuleSpec

SOURCE = "/.twolane-job/main.py"
CALL = "/.twolane-job/call.json"
VALUE = "/.twolane-job/value.json"
MAIN = "/workspace/main.py"
LAUNCHERS = os.path.dirname(__file__)


def load_in_child() -> ModuleType:
    """The program, as a process that `multiprocessing` started afresh needs it."""
    loaded = sys.modules["__main__"]
    if getattr(loaded, "__file__", None) == MAIN:  # forked from a server that has run it
        return loaded
    return _run("__mp_main__")


def _new_module(name: str, path: str) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader(name, path)
    vars(module).update(__file__=path, __cached__=None, __builtins__=builtins, __loader__=loader)
    return module


def _run_file(typed_path: str) -> ModuleType:
    path = os.path.join(os.getcwd(), typed_path)
    module = _new_module("__main__", path)
    sys.argv[0] = typed_path
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _run(name: str) -> ModuleType:
    module = _new_module(name, MAIN)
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


def _library_json() -> ModuleType:
    """Imported unseen, so that the program's own `json.py` still shadows it."""
    before = set(sys.modules)
    import json

    for name in set(sys.modules) - before:
        if name.partition(".")[0] in ("json", "_json"):
            del sys.modules[name]
    return json


def _call_handler(module: ModuleType, json: ModuleType) -> None:
    """The edge's guest does the same."""
    handler = vars(module).get("handler")
    if not callable(handler):
        raise SystemExit("The job has an `input`, so its program must define `handler(input)`.")
    with open(CALL, "rb") as call:
        given = json.load(call)["input"]
    value = handler(given)
    if hasattr(type(value), "__await__"):
        import asyncio

        value, failure = asyncio.run(_settled(value))
        if failure is not None:
            raise failure
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        data = text.encode()
    except (TypeError, ValueError) as error:
        raise SystemExit(f"What `handler` returned is not JSON: {error}") from None
    with open(VALUE, "wb") as file:
        file.write(data)


async def _settled(awaitable: Awaitable[object]) -> tuple[object, Exception | None]:
    """An error goes round the event loop, whose frames would be in its traceback."""
    try:
        return await awaitable, None
    except Exception as error:
        return None, error


def _without_launcher(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    return traceback


def main() -> None:
    file = os.environ.pop("TWOLANE_PROGRAM", None)
    json = _library_json() if os.path.exists(CALL) else None
    if sys.path[0] == LAUNCHERS:
        sys.path[0] = os.path.dirname(os.path.realpath(file) if file else MAIN)
    process = os.getpid()
    try:
        module = _run_file(file) if file else _run("__main__")
        if json and os.getpid() == process:  # not in a child that the program forked
            _call_handler(module, json)
    except SystemExit:
        raise
    except BaseException as error:
        traceback = _without_launcher(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


if __name__ == "__main__":
    main()
