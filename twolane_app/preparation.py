"""The slow first-time steps. Each is cached, and safe when several processes take it at once."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeAlias

import anyio
import platformdirs

from router.lane import Lane
from twolane import RequestError, ServiceError
from twolane._home import Home

Report: TypeAlias = Callable[[str], None]

CACHE_DIR = platformdirs.user_cache_path("twolane")


def load_edge_lane(report: Report) -> Lane:
    # Imported late: Wasmtime takes a while to load, and most commands never need it.
    from edge_runtime.javascript.runtime import load_javascript
    from edge_runtime.lane import EdgeLane
    from edge_runtime.python.runtime import load_python
    from edge_runtime.wasi.runtime import WasiGuest

    javascript, python = load_javascript(CACHE_DIR, report), load_python(CACHE_DIR, report)
    wasi = WasiGuest(CACHE_DIR)
    return EdgeLane(
        {"javascript": javascript, "typescript": javascript, "python": python, "wasm": wasi}
    )


def prepare_heavy_lane(report: Report) -> bool:
    """The edge works without it, so a failure is reported and not raised."""
    from heavy_runtime.default_image import ensure_default_image

    try:
        ensure_default_image(CACHE_DIR, report)
    except ServiceError as error:
        report(f"Jobs that need a container cannot run yet. {error}")
        return False
    return True


def prepare_profile(name: str, report: Report) -> None:
    """Pull and build what its first job or sandbox would otherwise wait for."""
    from heavy_runtime.docker_engine import DockerEngine
    from heavy_runtime.images.catalogue import ImageCatalogue
    from router.profiles import resolve_profiles
    from twolane_app.configuration import load_configuration

    configuration = load_configuration(Home())
    profiles = resolve_profiles(configuration.profiles)
    if name not in profiles:
        message = f"There is no profile {name!r}. There are: {', '.join(profiles)}."
        raise RequestError("unknown_profile", message)
    report(f"Preparing the image of the profile {name}.")
    with (
        closing(DockerEngine()) as engine,
        closing(ImageCatalogue(engine, {}, settings=configuration.images)) as images,
    ):
        anyio.run(images.resolve, profiles[name].image, profiles[name].packages)
