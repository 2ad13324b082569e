"""Modules that are in the snapshot, but hidden until the program imports them."""

import builtins
import sys
from _frozen_importlib import ModuleSpec
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType, ModuleType

from .callers import caller
from .facts import SOURCES
from .finders import LACKING, UNSHADOWABLE, is_library_import, path_before_library, present

COMMON = """
    __future__ argparse array ast asyncio base64 bisect calendar cmath collections.abc
    configparser contextlib copy csv dataclasses datetime _strptime decimal
    difflib enum fnmatch fractions functools glob gzip hashlib heapq hmac html importlib.util
    inspect io json linecache locale logging numbers operator pathlib pickle pprint queue random
    re secrets shlex shutil sqlite3 statistics string struct subprocess sysconfig tempfile textwrap
    threading tomllib traceback types typing unittest unittest.mock urllib.parse uuid weakref
    xml.etree.ElementTree zipfile zoneinfo encodings.ascii encodings.latin_1 encodings.utf_8_sig
    urllib.request mimetypes
"""

# What importing a module does that cannot be done ahead of time.
when_imported: dict[str, Callable[[ModuleType], None]] = {}

_imports: dict[str, set[str]] = {}
_hidden: dict[str, ModuleType] = {}
_revealed: set[str] = set()
_submodules: set[str] = set()  # those that their package has as an attribute
_brings: dict[str, tuple[str, ...]] = {}  # all that importing a module imports, itself included
_shadowable: dict[str, tuple[str, ...]] = {}  # those among them that a job's file could replace


def load(names: Iterable[str]) -> None:
    """Import these, noting what each module that comes with them imports as it loads."""
    original = builtins.__import__

    def recording(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        module = original(name, globals, locals, fromlist or (), level)
        full = module.__name__ if level else name
        found = {full, *(f"{full}.{member}" for member in fromlist or ())}
        _imports.setdefault(_loading(sys._getframe(1)), set()).update(found & sys.modules.keys())
        return module

    builtins.__import__ = recording
    try:
        for name in names:
            original(name)
    finally:
        builtins.__import__ = original


def _loading(frame: FrameType | None) -> str:
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return (
        str(frame.f_globals["__spec__"].name) if frame and frame.f_globals.get("__spec__") else ""
    )


def hide_all_but(visible: set[str]) -> None:
    _hidden.update({name: sys.modules[name] for name in sys.modules.keys() - visible})
    for name, module in _hidden.items():
        package, _, stem = name.rpartition(".")
        if package:
            _imports.setdefault(name, set()).add(package)
            if module.__spec__ is None or module.__spec__.name != name:  # the package put it there
                _imports.setdefault(package, set()).add(name)
            elif vars(sys.modules[package]).get(stem) is module:
                _submodules.add(name)
                delattr(sys.modules[package], stem)
    for name in _hidden:
        brought = [name]
        for each in brought:
            brought += sorted((_imports.get(each, set()) & _hidden.keys()).difference(brought))
        _brings[name] = tuple(reversed(brought))
        _shadowable[name] = tuple(n for n in brought if "." not in n and n not in UNSHADOWABLE)
        del sys.modules[name]


def rehearse(name: str) -> None:
    """Import a module that has no `when_imported` to run, and hide it again."""
    __import__(name)
    for each in _brings[name]:
        package, _, stem = each.rpartition(".")
        if each in _submodules:
            delattr(_hidden[package], stem)
        del sys.modules[each]
    _revealed.clear()


class PreloadFinder:
    """Comes first. What it declines is loaded afresh, in the ordinary way."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Only an import proper will do: a spec that the program holds may be loaded many times.
        if name not in _hidden or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return None
        if name in _revealed and name in SOURCES:  # the program removed it, to have it run again
            return None
        if name in LACKING and not is_library_import(caller()):
            return None
        modules = sys.modules
        if any(modules.get(each, _hidden[each]) is not _hidden[each] for each in _brings[name]):
            return None
        if stems := [stem for stem in _shadowable[name] if stem not in modules]:
            files = stems + [f"{stem}.py" for stem in stems]
            for directory in path_before_library():
                if _has_module(directory, files):
                    return None
        return ModuleSpec(name, self, loader_state=_hidden[name].__spec__)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _hidden[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec
        module.__spec__ = spec.loader_state
        brought = [each for each in _brings[spec.name] if each not in sys.modules] + [spec.name]
        sys.modules.update({name: _hidden[name] for name in brought})
        _revealed.update(brought)
        for name in brought:
            if name in _submodules:
                package, _, stem = name.rpartition(".")
                setattr(sys.modules[package], stem, _hidden[name])
            if name in when_imported:
                when_imported.pop(name)(_hidden[name])


def _has_module(directory: str, files: list[str]) -> bool:
    """A plain directory such as `html` or `queue` shadows nothing."""
    return any(
        file.endswith(".py") or present(f"{directory or '.'}/{file}", ["__init__.py"])
        for file in present(directory, files)
    )
