"""Building an image that the user describes and names."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import anyio

from heavy_runtime.default_image import BASE_IMAGE, DEFAULT_IMAGE
from heavy_runtime.engine import NO_ENGINE, Engine
from heavy_runtime.images import host_network
from heavy_runtime.images.memory_archive import archive_holding
from heavy_runtime.images.names import BUILT_LABEL, DERIVED_REPOSITORY, is_image_name
from heavy_runtime.images.package_build import BUILD_FAILED, PackageBuild
from heavy_runtime.images.settings import ImageSettings
from heavy_runtime.images.store import ImageStore
from twolane import Packages, RequestError, ServiceError

_BUNDLE = "/etc/twolane/certificates.pem"
_INSTRUCTION = re.compile(r"^[ \t]*(\w+)(?:\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*|.)*", re.MULTILINE)
_NEEDS_BUILDKIT = re.compile(
    r"(RUN\s+(--\S+\s+)*(?P<run>--(mount|network|security))"
    r"|(COPY|ADD)\s+(--\S+\s+)*(?P<copy>--(chmod|link|parents|exclude|checksum|keep-git-dir))"
    r"|(RUN|COPY)\s[^\n'\"(]*(?<!\S)(?P<heredoc><<-?['\"]?[A-Za-z_]+))",
    re.IGNORECASE,
)


def check_request(name: str, dockerfile: str) -> None:
    if not is_image_name(name) or "@" in name:
        raise RequestError("invalid_image", f"{name!r} is not a name such as `tools` or `tools:2`.")
    if name.partition(":")[0] in (DEFAULT_IMAGE, BASE_IMAGE, DERIVED_REPOSITORY):
        raise RequestError("invalid_image", f"twolane itself builds {name}. Choose another name.")
    for instruction in _INSTRUCTION.finditer(dockerfile):
        if found := _NEEDS_BUILDKIT.match(instruction[0].strip()):
            line = dockerfile.count("\n", 0, instruction.start()) + 1
            raise RequestError(
                "needs_buildkit",
                f"`{found['run'] or found['copy'] or found['heredoc']}` on line {line} of the "
                "Dockerfile needs BuildKit, which twolane does not use. Do without it, or run "
                f"`docker build -t {name}`: jobs can use that image just the same.",
            )


def build_image(
    engine: Engine,
    store: ImageStore,
    name: str,
    *,
    folder: Path,
    dockerfile: str,
    arguments: Mapping[str, str],
    settings: ImageSettings,
    log: Callable[[str], None],
) -> None:
    labels = {BUILT_LABEL: name}
    arguments = host_network.proxy_variables() | dict(arguments)  # Docker keeps no proxy in history
    with ExitStack() as stack:
        if certificates := host_network.certificates():
            holder = stack.enter_context(store.image_of(archive_holding({_BUNDLE: certificates})))
            dockerfile = _trusting(dockerfile, holder)
        try:
            store.build_folder(
                folder, dockerfile, tag=name, arguments=arguments, labels=labels, log=log
            )
        except ServiceError as error:
            if error.code == NO_ENGINE:
                raise
            raise ServiceError(BUILD_FAILED, f"Building {name} failed. {error}") from error
    # With no packages to add, the installer only sets up matplotlib, if the image has it.
    try:
        anyio.run(PackageBuild(engine, store, {}, settings).run, name, Packages(), name, labels)
    except ServiceError as error:
        log(f"{name} is built, but could not be checked for matplotlib. {error}")


def _trusting(dockerfile: str, holder: str) -> str:
    """Each stage gets the CA bundle from the image `holder`, so the context stays the user's.

    The variables are arguments, which only the build's own steps see.
    """
    added = [f"COPY --from={holder} {_BUNDLE} {_BUNDLE}"]
    added += ["ARG " + " ".join(f"{name}={_BUNDLE}" for name in host_network.CA_VARIABLES)]

    def extended(instruction: re.Match[str]) -> str:
        return "\n".join([instruction[0], *(added if instruction[1].upper() == "FROM" else ())])

    return _INSTRUCTION.sub(extended, dockerfile)
