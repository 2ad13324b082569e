"""Fills the agent's volume with the agent, launchers and kernels, and a copy of the running Python.

It runs as root in the default image, never beside a job. Several may run at once.
"""

import compileall
import importlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from . import layout

_LEFT_OUT = shutil.ignore_patterns(
    "__pycache__", "site-packages", "lib-dynload", "config-*", "test", "idlelib", "ensurepip"
)
_SELDOM_IMPORTED = re.compile(r"/pygments/lexers/(?!python|__init__|_mapping)")


def install() -> None:
    runtime = Path(layout.RUNTIME)
    if runtime.exists():
        return
    draft = Path(tempfile.mkdtemp(dir=layout.VOLUME))
    try:
        _fill(draft)
        draft.chmod(0o755)
        draft.rename(runtime)  # so a runtime that exists is whole
    except OSError:
        shutil.rmtree(draft)
        if not runtime.exists():
            raise


def _fill(runtime: Path) -> None:
    stdlib = Path(sysconfig.get_path("stdlib"))
    own_stdlib = runtime / "lib" / stdlib.name
    shutil.copytree(stdlib, own_stdlib, ignore=_LEFT_OUT)
    package = Path(__file__).parent
    shutil.copytree(package, own_stdlib / layout.PACKAGE, ignore=_LEFT_OUT)
    shutil.copytree(package.with_name("launchers"), runtime / Path(layout.LAUNCHERS).name)
    kernels = shutil.copytree(package.with_name("kernels"), runtime / Path(layout.KERNELS).name)
    compileall.compile_dir(kernels, quiet=2, rx=_SELDOM_IMPORTED)

    extensions = _extensions_in_use()
    for extension in extensions:
        _copy(extension, own_stdlib / "lib-dynload" / Path(extension).name)
    _copy(sys.executable, runtime / layout.INTERPRETER)
    needed = subprocess.check_output(["ldd", sys.executable, *extensions], text=True)
    for name, path in re.findall(r"^\s+(\S+) => (/\S+)", needed, re.MULTILINE):
        _copy(path, runtime / "lib" / Path(name).name)
    _copy(re.findall(r"/\S*/ld-linux\S+", needed)[0], runtime / layout.LOADER)

    # This proves that the copy works, and leaves it the bytecode that it could not write later.
    warm_up = f"import runpy, {layout.PACKAGE}.__main__, {layout.PACKAGE}.lasting.__main__"
    subprocess.run([*layout.python_command(str(runtime)), "-c", warm_up], check=True)


def _extensions_in_use() -> list[str]:
    sys.modules["_ssl"] = None  # type: ignore[assignment]  # asyncio does without it
    for agent in ("__main__", "lasting.__main__"):
        importlib.import_module(f"{__package__}.{agent}")
    files = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
    return [file for file in files if file.endswith(".so")]


def _copy(source: str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


if __name__ == "__main__":
    install()
