"""Finding a nats-server that can sync before it acknowledges, and fetching one if there is none."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from heavy_runtime.debian_archive import DebianArchive
from twolane import ServiceError

PROGRAM = "nats-server"
OLDEST_VERSION = (2, 10, 23)
IMAGE = "nats:2.11-scratch"


def find_nats_server(cache_dir: Path) -> Path | None:
    """A recent enough nats-server on the PATH, or else the one fetched earlier."""
    on_path = shutil.which(PROGRAM)
    candidates = [Path(on_path)] if on_path else []
    return next(filter(_is_usable, [*candidates, _cached(cache_dir)]), None)


def ensure_nats_server(cache_dir: Path, report: Callable[[str], None]) -> Path:
    if found := find_nats_server(cache_dir):
        return found
    cached = _cached(cache_dir)
    cached.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(cached.with_suffix(".lock")):
        if not _is_usable(cached):  # another process may have fetched it while this one waited
            _fetch(cached, report)
    return cached


def _cached(cache_dir: Path) -> Path:
    return cache_dir / "bin" / PROGRAM


def _is_usable(program: Path) -> bool:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    version = re.search(r"v(\d+)\.(\d+)\.(\d+)", said.stdout)
    return version is not None and tuple(map(int, version.groups())) >= OLDEST_VERSION


def _fetch(destination: Path, report: Callable[[str], None]) -> None:
    sources = {"Debian 13's package": _from_debian, f"the image {IMAGE}": _from_image}
    if sys.platform != "linux":  # both hold a program for Linux
        sources.clear()
    failures = []
    for name, source in sources.items():
        report(f"Fetching {PROGRAM} from {name}")
        with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
            try:
                program = source(Path(scratch))
            except ServiceError as error:
                failures.append(error.message)
                continue
            if _is_usable(program):
                program.replace(destination)
                return
            failures.append(f"The {PROGRAM} in {name} does not run on this machine.")
    raise ServiceError(
        "nats_server_missing",
        f"twolane needs {PROGRAM} {'.'.join(map(str, OLDEST_VERSION))} or later, and found none. "
        f"Put one on the PATH (`brew install {PROGRAM}`, or a release from nats.io), or use a "
        "running server with `twolane up --nats URL`."
        + "".join(f"\n- {failure}" for failure in failures),
    )


def _from_debian(scratch: Path) -> Path:
    package = DebianArchive(scratch / "apt").download(PROGRAM)
    subprocess.run(["dpkg-deb", "--extract", package, scratch / "root"], check=True)
    return scratch / "root" / "usr" / "sbin" / PROGRAM


def _from_image(scratch: Path) -> Path:
    from heavy_runtime.docker_engine import DockerEngine  # slow to import, and seldom needed

    program = scratch / PROGRAM
    with closing(DockerEngine()) as engine:
        if engine.image_labels(IMAGE) is None:
            engine.pull(IMAGE)
        program.write_bytes(engine.read_image_file(IMAGE, f"/{PROGRAM}"))
    program.chmod(0o755)
    return program
