"""Sets up `__main__` as `python main.py` does. The glue runs what `begin` returns."""

import builtins
import marshal
import sys
from _frozen_importlib_external import SourceFileLoader
from collections.abc import Callable
from types import FunctionType, ModuleType

from .environment import variables
from .host import ask

_path, _source = "", b""
handler_names: dict[str, object] | None = None  # the program's globals, if it has an input


def begin() -> Callable[[], object]:
    global _path, _source, handler_names
    _source, _path, real_path, sys.argv[:], environment, has_input = marshal.loads(ask("job"))
    variables.update(environment)
    sys.path.insert(0, real_path.rpartition("/")[0])
    main = sys.modules["__main__"] = ModuleType("__main__")
    names = vars(main)
    names["__loader__"] = SourceFileLoader("__main__", _path)
    names.update(__builtins__=builtins, __file__=_path, __cached__=None)
    if has_input:
        handler_names = names
    return FunctionType(compile(_source, _path, "exec", dont_inherit=True), names)


def lend_source(linecache: ModuleType) -> None:
    """The program may not be a file. An entry with no time is never checked against the disk."""
    lines = [line.decode("utf-8-sig", "replace") + "\n" for line in _source.splitlines()]
    linecache.cache[_path] = len(_source), None, lines, _path
