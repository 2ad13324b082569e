"""The read-only files that the host keeps for the guest: the standard library and time zones."""

import posixpath
import zipfile
from functools import cache, cached_property
from importlib.resources import files as package_files
from pathlib import Path

from edge_runtime.filesystem import Filesystem
from edge_runtime.nodes import Directory, File, SystemDirectory

LIBRARY_PATH = "/usr/local/lib/python3.14"
ZONES_PATH = "/usr/share/zoneinfo"


def module_name(source_path: str) -> str:
    return source_path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Library:
    """An archive holds each module's source under its path, and its code under its name."""

    def __init__(self, archive: Path) -> None:
        self._path = archive

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self._path)

    def source_paths(self) -> list[str]:
        return [name for name in self._archive.namelist() if name.endswith(".py")]

    def code(self, module: str) -> bytes:
        return self._member(f"{module}.code") or b""

    def _member(self, name: str) -> bytes | None:
        try:
            return self._archive.read(name)
        except KeyError:
            return None

    def mount(self, files: Filesystem, path: str) -> None:
        """If this is the path of one of our files, put it in the job's file system."""
        if path.startswith(f"{LIBRARY_PATH}/") and path.endswith(".py"):
            data = self._member(path.removeprefix(f"{LIBRARY_PATH}/"))
        elif (zone := path.removeprefix(f"{ZONES_PATH}/")) in _zones() and zone != path:
            data = package_files("tzdata").joinpath("zoneinfo", zone).read_bytes()
        else:
            return
        if data is not None:
            file = File(0o444)
            file.data = bytearray(data)
            _system_directory(files, posixpath.dirname(path)).attach(posixpath.basename(path), file)


@cache
def _zones() -> frozenset[str]:
    return frozenset(package_files("tzdata").joinpath("zones").read_text().split())


def _system_directory(files: Filesystem, path: str) -> Directory:
    directory: Directory = files.root
    for name in path.split("/")[1:]:
        child = directory.children.get(name)
        if not isinstance(child, Directory):
            directory.attach(name, child := SystemDirectory(0o755))
        directory = child
    return directory
