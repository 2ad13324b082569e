"""Compiles the standard library into the archive that `Library` reads."""

import zipfile
from pathlib import Path

from edge_runtime.machine import Template
from edge_runtime.nodes import File
from edge_runtime.python.layout import Layout
from edge_runtime.python.library import LIBRARY_PATH, module_name
from edge_runtime.python.workshop import run_script, workshop

COMPILER = Path(__file__).with_name("scripts") / "compile_library.py"

# These cannot even be imported without native code, a screen or a real installation.
_LEFT_OUT = """
    antigravity ctypes curses ensurepip idlelib ssl tkinter turtle turtledemo venv
"""


async def build_library(template: Template, layout: Layout, sources: Path, archive: Path) -> None:
    paths = sorted(path.relative_to(sources).as_posix() for path in sources.rglob("*.py"))
    files = {path: (sources / path).read_bytes() for path in paths if _is_wanted(path)}
    async with workshop(template, layout, files, stdin="\n".join([LIBRARY_PATH, *files])) as guest:
        await run_script(guest, COMPILER)
        with zipfile.ZipFile(archive, "w") as written:
            for path, source in files.items():
                compiled = guest.files.tmp.children[path.replace("/", ":")]
                assert isinstance(compiled, File)
                written.writestr(path, source)
                written.writestr(f"{module_name(path)}.code", bytes(compiled.data))


def _is_wanted(path: str) -> bool:
    top = module_name(path).partition(".")[0]
    return top not in _LEFT_OUT.split() and not top.startswith(("config-", "site-"))
