"""`twolane image`. These commands speak to the engine itself, and need no running service."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twolane import RequestError
from twolane._home import Home
from twolane_app.cli.terminal import Json, pairs, print_json, print_table, report, text_of

if TYPE_CHECKING:
    from heavy_runtime.images.inventory import Inventory, Listed
    from heavy_runtime.images.store import ImageStore

commands = typer.Typer(help="Build, list and prune container images.", no_args_is_help=True)


@commands.command()
def build(
    name: Annotated[str, typer.Argument(help="What jobs will give as `image`.")],
    context: Annotated[
        Path, typer.Argument(help="The folder that COPY reads from.", exists=True, file_okay=False)
    ] = Path(),
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="By default, the context's Dockerfile.")
    ] = None,
    build_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, for an ARG.")] = None,
) -> None:
    """Build an image from a Dockerfile, which may start FROM twolane-default.

    What needs BuildKit is not supported: RUN --mount, COPY --chmod or --link, and heredocs.
    """
    from heavy_runtime.default_image import ensure_default_image
    from heavy_runtime.docker_engine import DockerEngine
    from heavy_runtime.images.dockerfile_build import build_image, check_request
    from twolane_app.configuration import load_configuration
    from twolane_app.preparation import CACHE_DIR

    file = file or context / "Dockerfile"
    if not file.exists():
        raise RequestError("no_dockerfile", f"There is no {file}. Name a Dockerfile with -f.")
    dockerfile = text_of(file.read_bytes(), str(file)).replace("\r\n", "\n")
    check_request(name, dockerfile)
    arguments, settings = pairs("--build-arg", build_arg), load_configuration(Home()).images
    ensure_default_image(CACHE_DIR, report)
    with closing(DockerEngine()) as engine, closing(_store()) as store:
        build_image(
            engine,
            store,
            name,
            folder=context,
            dockerfile=dockerfile,
            arguments=arguments,
            settings=settings,
            log=report,
        )
    print(f"Built {name}. Use it with `twolane run --image {name}`.")


@commands.command("list")
def show(as_json: Json = False) -> None:
    """List the images that twolane made."""
    with closing(_store()) as store:
        images = _inventory(store).images()
    if as_json:
        print_json(images)
    else:
        print_table(["name", "kind", "size", "last used", "packages"], map(_row, images))


@commands.command()
def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what was used in so many days.")] = 0,
    as_json: Json = False,
) -> None:
    """Remove images made for `packages`, and superseded defaults, that no container is using."""
    with closing(_store()) as store:
        removed = _inventory(store).collect(days)
    if as_json:
        print_json(removed)
    else:
        print("\n".join(f"Removed {image.name}" for image in removed) or "Nothing to remove.")


def _store() -> "ImageStore":
    from heavy_runtime.images.docker_store import DockerImageStore

    return DockerImageStore()


def _inventory(store: "ImageStore") -> "Inventory":
    from heavy_runtime.images.inventory import Inventory
    from heavy_runtime.images.ledger import Ledger
    from twolane_app.preparation import CACHE_DIR

    return Inventory(store, Ledger(CACHE_DIR))


def _row(image: "Listed") -> list[str]:
    added = image.packages
    return [
        image.name[:19] if image.kind == "superseded" else image.name,
        image.kind,
        f"{image.size_bytes / 1e6:,.0f} MB",
        f"{image.last_used.astimezone():%Y-%m-%d %H:%M}" if image.last_used else "",
        ", ".join(added.pip + added.npm + added.apt) if added else "",
    ]
