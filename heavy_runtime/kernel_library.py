"""IPython and what it needs, as installed beside twolane, for images that have none."""

import re
from functools import cache
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

_UNUSED = {"jedi", "psutil"}  # for completion and for terminals: one is large, the other compiled
_LEFT_OUT = re.compile(r"^\.\./|\.(pyc|so|pyd)$")  # scripts, and what suits only this machine


@cache
def _distributions() -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    wanted = ["ipython"]
    while wanted:
        if (name := wanted.pop()) in found or name in _UNUSED:
            continue
        try:
            found[name] = distribution(name)
        except PackageNotFoundError:  # it is for another platform
            continue
        needs = (each for each in found[name].requires or () if "extra ==" not in each)
        wanted += (re.split(r"[^\w.-]", each)[0].lower() for each in needs)
    return found


def library_versions() -> list[tuple[str, str]]:
    return sorted((name, each.version) for name, each in _distributions().items())


def library_files() -> dict[str, Path]:
    return {
        str(file): Path(file.locate()).resolve()
        for each in _distributions().values()
        for file in each.files or ()
        if not _LEFT_OUT.search(str(file))
    }
