"""Keeps what takes long to build, such as a compiled interpreter, in the cache directory."""

import hashlib
import platform
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

_PACKAGE = Path(__file__).parent
_UNUSED_AFTER_S = 30 * 86400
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
                _remove_unused(folder.parent.glob(f"{name}-*"))
    with suppress(OSError):  # the cache may be read-only
        folder.touch()
    return folder


def _remove_unused(folders: Iterable[Path]) -> None:
    """Not at once, as another installed version may share the cache."""
    for folder in folders:
        if time.time() - folder.stat().st_mtime > _UNUSED_AFTER_S:
            shutil.rmtree(folder, ignore_errors=True)
