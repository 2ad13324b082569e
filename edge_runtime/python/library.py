"""The read-only files that the host keeps for the guest: the standard library and time zones."""

import posixpath
import zipfile
from functools import cache, cached_property
from importlib.resources import files as package_files
from pathlib import Path

from edge_runtime.filesystem import Filesystem
from edge_runtime.nodes import Directory, File, FileError, SystemDirectory
from router.environment import HOME

LIBRARY_PATH = "/usr/local/lib/python3.14"
ZONES_PATH = "/usr/share/zoneinfo"

# The library looks for these, and the container does not have them either.
_ABSENT = (
    f"{HOME}/.pdbrc",
    "/etc/mime.types",
    "/etc/httpd/mime.types",
    "/etc/httpd/conf/mime.types",
    "/etc/apache/mime.types",
    "/etc/apache2/mime.types",
    "/usr/local/etc/httpd/conf/mime.types",
    "/usr/local/lib/netscape/mime.types",
    "/usr/local/etc/mime.types",
)
_SEARCH_PATH = (
    "/usr/local/lib/python314.zip",
    LIBRARY_PATH,
    f"{LIBRARY_PATH}/lib-dynload",
    f"{LIBRARY_PATH}/site-packages",
)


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
        directory, name = posixpath.split(path)
        # A traceback searches the path for the source of frozen modules.
        if path in _ABSENT or (name.startswith("<frozen ") and directory in _SEARCH_PATH):
            raise FileError("ENOENT")
        if (data := self._contents(path)) is not None:
            file = File(0o444)
            file.data = bytearray(data)
            # One copy, however often it is opened.
            _system_directory(files, directory).children.setdefault(name, file)

    def _contents(self, path: str) -> bytes | None:
        if path.startswith(f"{LIBRARY_PATH}/") and path.endswith(".py"):
            return self._member(path.removeprefix(f"{LIBRARY_PATH}/"))
        if (zone := path.removeprefix(f"{ZONES_PATH}/")) in _zones() and zone != path:
            return package_files("tzdata").joinpath("zoneinfo").joinpath(zone).read_bytes()
        return None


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
