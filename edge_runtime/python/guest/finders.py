"""Finds modules in the standard library and in the job's files, and catches the ones in neither."""

import marshal
import sys
from _frozen_importlib import BuiltinImporter, ModuleSpec
from _frozen_importlib_external import (
    FileFinder,
    PathFinder,
    SourceFileLoader,
    SourcelessFileLoader,
)
from collections.abc import Iterator, Sequence
from os.path import isdir
from posix import listdir
from types import CodeType, FrameType, ModuleType
from typing import NoReturn

from _opcode_metadata import opmap  # type: ignore[import-not-found]

from . import stand_ins
from .adaptations import adapt
from .callers import caller, is_library
from .facts import GAPS, LIBRARY, PREFIX, SOURCES
from .host import ask, move

ZIPPED_LIBRARY = f"{PREFIX}/lib/python314.zip"
STANDARD_PATH = [ZIPPED_LIBRARY, LIBRARY, f"{LIBRARY}/lib-dynload", f"{LIBRARY}/site-packages"]
UNSHADOWABLE = frozenset(GAPS["built_in"])

LACKING = frozenset(GAPS["modules"])
_DISPENSABLE = ("_hashlib", "_uuid", "readline")  # the library does the same without them
_IMPORT_NAME = opmap["IMPORT_NAME"]


def present(directory: str, names: Sequence[str]) -> list[str]:
    found = ask("present", directory or ".", *names)
    return found.decode().split("\0") if found else []


class LibraryLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        code: CodeType = marshal.loads(ask("code", self.name))
        return code

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        adapt(self.name, module)


class LibraryFinder:
    """For one entry of the standard path, or one package of the library."""

    def __init__(self, path: str) -> None:
        self.path = path

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        source, stem = SOURCES.get(name), f"{self.path}/{name.rpartition('.')[2]}"
        if source not in (f"{stem}.py", f"{stem}/__init__.py") or source is None:
            return None
        spec = ModuleSpec(name, LibraryLoader(name, source), origin=source)
        spec.has_location = True
        if source != f"{stem}.py":
            spec.submodule_search_locations = [stem]
        return spec

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        move("lists the installed modules, of which the edge has fewer")


class DirectoryFinder(FileFinder):
    """Asks for the names that it needs, where `FileFinder` would list the whole directory."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = fullname.rpartition(".")[2]
        self._path_cache = set(present(self.path, (stem, f"{stem}.py", f"{stem}.pyc")))
        return super().find_spec(fullname, target) if self._path_cache else None

    def _fill_cache(self) -> None:
        """`find_spec` has."""


def finder_for(path: str) -> LibraryFinder | DirectoryFinder:
    if path == ZIPPED_LIBRARY or path.startswith(LIBRARY):
        return LibraryFinder(path)
    if not isdir(path or "."):
        raise ImportError("only directories are supported", path=path)
    return DirectoryFinder(path, (SourceFileLoader, [".py"]), (SourcelessFileLoader, [".pyc"]))


class BuiltInFinder(BuiltinImporter):
    """Much that is built in here is a file in the container, which a job's own file can shadow."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = BuiltinImporter.find_spec(name, path, target)
        if spec and name not in UNSHADOWABLE:
            own = PathFinder.find_spec(name, path_before_library())
            return own if own and own.loader else spec
        return spec


def path_before_library() -> list[str]:
    path = sys.path
    return path[: path.index(ZIPPED_LIBRARY)] if ZIPPED_LIBRARY in path else path


class MissingFinder:
    """Comes last, so it sees each import that is about to fail."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if is_library_import(caller()):
            is_hollow = name in LACKING and name not in _DISPENSABLE
            return ModuleSpec(name, self, is_package=True) if is_hollow else None  # type: ignore[arg-type]
        if path is None or name in LACKING or name.partition(".")[0] in LACKING:
            _imports(name)
        stem = f"{name.rpartition('.')[2]}."
        for directory in path:
            is_own = not directory.startswith(LIBRARY) and isdir(directory)
            if is_own and any(n.startswith(stem) and n.endswith(".so") for n in listdir(directory)):
                _imports(name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """The default will do."""

    def exec_module(self, module: ModuleType) -> None:
        stand_ins.hollow_out(module)
        adapt(module.__name__, module)


def _imports(name: str) -> NoReturn:
    move(f"imports {name}, which the edge lacks")


def is_library_import(frame: FrameType | None) -> bool:
    """An import statement of the library's own, not a name that the program handed to it."""
    if frame is None:
        return True
    return is_library(frame) and bool(frame.f_code.co_code[frame.f_lasti] == _IMPORT_NAME)
