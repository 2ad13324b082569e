"""Building the image that jobs run in unless they name another."""

import hashlib
import tempfile
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from heavy_runtime.agent_volume import agent_volume, install_agent
from heavy_runtime.archive import archive_of
from heavy_runtime.base_packages import gather_debian, gather_runtimes
from heavy_runtime.docker_engine import DockerEngine
from heavy_runtime.engine import Engine, Labels
from twolane import ServiceError

DEFAULT_IMAGE = "twolane-default"
BASE_IMAGE = "twolane-base"
RECIPE_LABEL = "twolane.recipe"

_OFFICIAL_IMAGES = {"PYTHON": "python:3.14-slim-trixie", "NODE": "node:24-trixie-slim"}
_CONDA_PACKAGES = ["python 3.14.* *_cp314", "nodejs 24.*", "pip"]
_RECIPES = Path(__file__).with_name("recipes")


def ensure_default_image(cache_dir: Path, report: Callable[[str], None]) -> None:
    with closing(DockerEngine()) as engine:
        if not _is_current(engine):
            cache_dir.mkdir(parents=True, exist_ok=True)
            with FileLock(cache_dir / "default-image.lock"):
                if not _is_current(engine):  # another process may have built it meanwhile
                    _build_base(engine, cache_dir, report)
                    report(f"Building the image {DEFAULT_IMAGE}")
                    _build(engine, "default", DEFAULT_IMAGE, {"BASE": BASE_IMAGE}, _recipe())
        if not engine.has_volume(agent_volume().name):
            report("Installing the agent that runs jobs in containers")
            install_agent(engine, DEFAULT_IMAGE, {})


def _recipe() -> Labels:
    texts = [recipe.read_text() for recipe in sorted(_RECIPES.glob("*.Dockerfile"))]
    digest = hashlib.sha256(repr((texts, _OFFICIAL_IMAGES, _CONDA_PACKAGES)).encode())
    return {RECIPE_LABEL: digest.hexdigest()[:16]}


def _is_current(engine: Engine) -> bool:
    return _recipe().items() <= (engine.image_labels(DEFAULT_IMAGE) or {}).items()


def _build_base(engine: Engine, cache_dir: Path, report: Callable[[str], None]) -> None:
    try:
        for image in _OFFICIAL_IMAGES.values():
            if engine.image_labels(image) is None:
                report(f"Pulling {image}")
                engine.pull(image)
    except ServiceError as pull_error:
        report("No image registry answers, so the image is made from packages")
        try:
            _build_base_from_packages(engine, cache_dir, report)
        except ServiceError as error:
            raise ServiceError(
                "image_unavailable",
                f"The image {DEFAULT_IMAGE} cannot be built. Let Docker reach its registry, or "
                f"`docker load` {' and '.join(_OFFICIAL_IMAGES.values())}, then run "
                f"`twolane setup` again.\n- {pull_error}\n- {error}",
            ) from error
    else:
        _build(engine, "official", BASE_IMAGE, _OFFICIAL_IMAGES, {})


def _build_base_from_packages(
    engine: Engine, cache_dir: Path, report: Callable[[str], None]
) -> None:
    architecture = engine.machine.architecture
    with tempfile.TemporaryDirectory(dir=cache_dir) as scratch:
        report("Fetching Debian 13's packages")
        files = gather_debian(Path(scratch), architecture)
        report("Fetching Python and Node from conda-forge")
        files |= gather_runtimes(Path(scratch), architecture, _CONDA_PACKAGES)
        report(f"Building the image {BASE_IMAGE}")
        _build(engine, "packages", BASE_IMAGE, {}, {}, files)


def _build(
    engine: Engine,
    recipe: str,
    tag: str,
    arguments: Mapping[str, str],
    labels: Labels,
    files: Mapping[str, Path] | None = None,
) -> None:
    last_lines: deque[str] = deque(maxlen=15)
    with archive_of({"Dockerfile": _RECIPES / f"{recipe}.Dockerfile", **(files or {})}) as context:
        try:
            engine.build(
                context, tag=tag, arguments=arguments, labels=labels, log=last_lines.append
            )
        except ServiceError as error:
            raise ServiceError(
                "image_build_failed",
                f"Building {tag} failed. Check Docker's network and free disk space, then run "
                "`twolane setup` again.\n" + "\n".join([*last_lines, error.message]),
            ) from error
