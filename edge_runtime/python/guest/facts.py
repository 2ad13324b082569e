"""What the host knows when it builds the snapshot: the library's files, and `gaps.json`."""

import marshal
from typing import TypedDict


class ModuleGaps(TypedDict, total=False):
    functions: list[str]
    classes: list[str]
    constants: dict[str, object]
    objects: list[str]
    differing: list[str]
    members: list[str]


class Gaps(TypedDict):
    errors: dict[str, int]
    variables: list[str]
    built_in: list[str]
    modules: list[str]
    names: dict[str, ModuleGaps]


with open("/workspace/facts", "rb") as _file:
    _facts = marshal.loads(_file.read())

GAPS: Gaps = _facts["gaps"]
PREFIX = "/usr/local"
LIBRARY = f"{PREFIX}/lib/python3.14"
SOURCES: dict[str, str] = _facts["sources"]  # each module's path
