"""Gets CPython and its standard library's sources out of componentize-py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from twolane import ServiceError

SEED = Path(__file__).with_name("scripts") / "seed.py"

_WORLD = "package twolane:seed;\nworld guest { export run: func(); }\n"
_COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"


def build_component(folder: Path) -> None:
    """Leaves `seed.wasm`, `shared-address` and the sources under `python/`."""
    shutil.copy(SEED, folder)
    (folder / "seed.wit").write_text(_WORLD)
    # It adds some site-packages to the guest's path unless it is shown an empty environment.
    (folder / "empty/lib/python3.14/site-packages").mkdir(parents=True)
    arguments = ["-d", "seed.wit", "-w", "guest", "componentize", "seed", "-o", "seed.wasm"]
    ended = subprocess.run(
        [sys.executable, "-P", "-c", _COMPONENTIZE, *arguments],
        cwd=folder,
        env=os.environ | {"VIRTUAL_ENV": str(folder.absolute() / "empty")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if ended.returncode:
        raise ServiceError(
            "edge_build_failed", f"componentize-py could not build Python: {ended.stderr[:2000]}"
        )
