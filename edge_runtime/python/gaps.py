"""How the edge's CPython differs from the container's. `tests/edge/python/survey.py` writes it."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

GAPS_FILE = Path(__file__).with_name("gaps.json")

Constant = bool | int | float | str | None


class ModuleGaps(Struct, omit_defaults=True):
    """The public names of one module that the edge lacks, or has with another value."""

    functions: list[str] = []
    classes: list[str] = []
    constants: dict[str, Constant] = {}
    objects: list[str] = []
    differing: list[str] = []  # texts that describe the installation
    members: list[str] = []  # of its classes, as "Class.name"


class Gaps(Struct):
    build: str  # `sys.version` in the container that was surveyed
    errors: dict[str, int]  # Linux's numbers. Of two names for one, the usual comes last.
    messages: list[str]  # by those numbers
    variables: list[str]  # that the image and the container's proxy add to the environment
    built_in: list[str]  # the modules that no file of a program can shadow
    modules: list[str]  # of the standard library, which only the container has
    names: dict[str, ModuleGaps]


@cache
def gaps() -> Gaps:
    return msgspec.json.decode(GAPS_FILE.read_bytes(), type=Gaps)
