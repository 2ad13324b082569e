"""Keeps what takes long to build, such as a compiled interpreter, in the cache directory."""

import hashlib
import platform
import shutil
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

_PACKAGE = Path(__file__).parent
_TOOLS = ("wasmtime", "quickjs-rs", "componentize-py")


def built(
    cache_dir: Path, name: str, sources: Iterable[Path], build: Callable[[Path], None]
) -> Path:
    """The folder that `build` fills, made once for each state of its sources and tools."""
    digest = hashlib.sha256(repr([platform.machine(), *map(version, _TOOLS)]).encode())
    for source in [*sorted(sources), _PACKAGE / "machine.py", *sorted(_PACKAGE.glob("wasm/*.py"))]:
        digest.update(source.read_bytes())
    folder = cache_dir / "edge" / f"{name}-{digest.hexdigest()[:16]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{name}.lock"):
            if not folder.exists():
                draft = folder.parent / f"{name}.draft"
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                build(draft)
                draft.rename(folder)
    return folder
