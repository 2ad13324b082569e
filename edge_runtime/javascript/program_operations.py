"""The operations that start a program, find its modules and end it."""

import posixpath
from typing import Literal, TypeAlias

import msgspec

from edge_runtime.endings import exits, lacks
from edge_runtime.javascript.file_operations import read_file
from edge_runtime.javascript.operations import PathName, operation
from edge_runtime.nodes import Directory, File, FileError, Node, SystemDirectory
from edge_runtime.process import Process
from router.handler_call import handler_call
from workspace.paths import MOUNT

Format: TypeAlias = Literal["commonjs", "module", "json", "by syntax"]

_FORMATS: dict[str, Format] = {
    ".cjs": "commonjs",
    ".cts": "commonjs",
    ".mjs": "module",
    ".mts": "module",
    ".json": "json",
}
_TYPESCRIPT = (".ts", ".cts", ".mts")
_EXTENSIONS = (".js", ".json", ".node")
_MAX_MANIFEST_BYTES = 1 << 20
_MAX_BROKEN_TEXT_BYTES = 1 << 20
# Variables that change how Node itself behaves.
_NODE_SETTINGS = ("NODE_", "FORCE_COLOR", "UV_", "LD_")
_HARMLESS_SETTINGS = ("NODE_ENV", "NODE_NO_WARNINGS")


class Source(msgspec.Struct, rename="camel"):
    path: str
    format: Format
    text: str
    is_type_script: bool
    calls_handler: bool = False


class _Manifest(msgspec.Struct):
    type: Literal["commonjs", "module", None] = None
    main: PathName = ""


@operation
async def start(process: Process) -> Source:
    """The main module."""
    attempt = process.attempt
    for name, value in attempt.env.items():
        if (name.startswith(_NODE_SETTINGS) and name not in _HARMLESS_SETTINGS) or (
            name == "TZ" and value != "UTC"
        ):
            raise lacks(f"sets {name}, which the edge does not follow")
    path = f"{MOUNT}/{attempt.program.path}"
    if not attempt.program.inline and _node_at(process, path):
        path = process.files.realpath(path)
    source = await _source(process, path, attempt.program.source)
    source.calls_handler = attempt.job.calls_handler
    return source


@operation
async def read_call(process: Process) -> bytes:
    return handler_call(process.attempt.job)


@operation
async def deliver_value(process: Process, *, content: bytes) -> None:
    process.value = content


@operation
async def arguments(process: Process) -> list[str]:
    return [f"{MOUNT}/{process.attempt.program.path}", *process.attempt.job.args]


@operation
async def environment(process: Process) -> dict[str, str]:
    return process.attempt.env


@operation
async def resolve_module(process: Process, path: PathName, exact: bool) -> str | None:
    """The real path of the file that an absolute path names. `require` is not `exact`."""
    candidates = [] if path.endswith("/") else [path]
    if not exact:
        candidates += [each + extension for each in candidates for extension in _EXTENSIONS]
    if found := _first_file(process, candidates):
        return found
    directory = _node_at(process, path)
    if exact or not isinstance(directory, Directory):
        return None
    manifest = await _manifest(process, directory)
    if manifest and manifest.main:
        path = posixpath.normpath(posixpath.join(path, manifest.main))
        if found := _first_file(process, [path + extension for extension in ("", *_EXTENSIONS)]):
            return found
    return _first_file(process, [f"{path}/index{extension}" for extension in _EXTENSIONS])


@operation
async def load_module(process: Process, path: PathName) -> Source:
    return await _source(process, path, await read_file(process, path))


@operation
async def decode_text(_process: Process, *, content: bytes) -> bytes:
    """Well-formed UTF-8 in place of these bytes."""
    if len(content) > _MAX_BROKEN_TEXT_BYTES:
        raise lacks("decodes more broken UTF-8 than the edge allows")
    return content.decode(errors="replace").encode()


@operation
async def end(_process: Process, code: int) -> None:
    raise exits(code)


@operation
async def move(_process: Process, need: str) -> None:
    raise lacks(need)


@operation
async def is_bound_to_edge(process: Process) -> bool:
    return process.attempt.egress.had_effect or process.attempt.job.lane == "edge"


async def _source(process: Process, path: str, data: bytes) -> Source:
    extension = posixpath.splitext(path)[1]
    if extension not in ("", ".js", ".ts", *_FORMATS):
        raise lacks(f"loads a {extension} file, which the edge cannot")
    if extension in _TYPESCRIPT and "/node_modules/" in path:
        raise lacks("loads TypeScript from node_modules, which Node refuses")
    format_ = _FORMATS.get(extension) or await _package_format(process, posixpath.dirname(path))
    return Source(
        path, format_, data.decode("utf-8-sig", errors="replace"), extension in _TYPESCRIPT
    )


async def _package_format(process: Process, path: str) -> Format:
    directory = _node_at(process, path)
    while isinstance(directory, Directory) and not isinstance(directory, SystemDirectory):
        if directory.name == "node_modules":
            break
        if manifest := await _manifest(process, directory):
            return manifest.type or "by syntax"
        directory = directory.parent
    return "by syntax"


async def _manifest(process: Process, directory: Directory) -> _Manifest | None:
    file = process.files.child(directory, "package.json")
    if file is None:
        return None
    try:
        data = await read_file(process, f"{directory.path}/package.json")
        if len(data) <= _MAX_MANIFEST_BYTES:
            return msgspec.json.decode(data, type=_Manifest)
    except (FileError, ValueError, RecursionError):
        pass
    raise lacks("has a package.json that the edge cannot read")


def _first_file(process: Process, paths: list[str]) -> str | None:
    files = (path for path in paths if isinstance(_node_at(process, path), File))
    found = next(map(process.files.realpath, files), None)
    program = process.attempt.program
    if program.inline and found == f"{MOUNT}/{program.path}":
        raise lacks(f"imports a file named {program.path}, as its own code is")
    return found


def _node_at(process: Process, path: str) -> Node | None:
    try:
        return process.files.find(path)
    except FileError:
        return None
