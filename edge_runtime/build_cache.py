"""Keeps what takes long to build, such as a compiled interpreter, in the cache directory."""

import hashlib
import json
import platform
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

_PACKAGE = Path(__file__).parent
_UNUSED_AFTER_S = 30 * 86400
_SEAL = "checksums.json"
_TOOLS = ("wasmtime", "quickjs-rs", "componentize-py")


def built(
    cache_dir: Path, name: str, sources: Iterable[Path], build: Callable[[Path], None]
) -> Path:
    """The folder that `build` fills, once for each state of its sources, or after damage."""
    digest = hashlib.sha256(repr([_SEAL, platform.machine(), *map(version, _TOOLS)]).encode())
    for source in [*sorted(sources), _PACKAGE / "machine.py", *sorted(_PACKAGE.glob("wasm/*.py"))]:
        digest.update(source.read_bytes())
    folder = cache_dir / "edge" / f"{name}-{digest.hexdigest()[:16]}"
    if not _is_intact(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{name}.lock"):
            if not _is_intact(folder):
                shutil.rmtree(folder, ignore_errors=True)
                draft = folder.parent / f"{name}.draft"
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                build(draft)
                _seal(draft)
                draft.rename(folder)
                _remove_unused(folder.parent.glob(f"{name}-*"))
    with suppress(OSError):  # the cache may be read-only
        folder.touch()
    return folder


def _seal(folder: Path) -> None:
    """Wasmtime runs a compiled module as it finds it, so damage has to be noticed before."""
    files = (each for each in folder.rglob("*") if each.is_file())
    checksums = {str(each.relative_to(folder)): _checksum(each) for each in files}
    (folder / _SEAL).write_text(json.dumps(checksums))


def _is_intact(folder: Path) -> bool:
    try:
        checksums = dict(json.loads((folder / _SEAL).read_bytes()))
        return all(_checksum(folder / name) == sealed for name, sealed in checksums.items())
    except (OSError, ValueError, TypeError):
        return False


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as opened:
        while piece := opened.read(1 << 20):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _remove_unused(folders: Iterable[Path]) -> None:
    """Not at once, as another installed version may share the cache."""
    for folder in folders:
        if time.time() - folder.stat().st_mtime > _UNUSED_AFTER_S:
            shutil.rmtree(folder, ignore_errors=True)
