"""One run of the installer in a container, which then becomes an image.

A Dockerfile would keep the registries' credentials in the image's history, and need a shell.
"""

import hashlib
import math
import uuid
from functools import cache
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread

from heavy_runtime.agent import layout
from heavy_runtime.agent_volume import agent_volume, install_agent
from heavy_runtime.default_image import DEFAULT_IMAGE
from heavy_runtime.engine import Engine, Labels
from heavy_runtime.images import host_network
from heavy_runtime.images.memory_archive import archive_holding
from heavy_runtime.images.settings import ImageSettings
from heavy_runtime.images.store import BuilderSpec, ImageStore
from twolane import Packages, ServiceError

BUILD_FAILED = "image_build_failed"

_SCRATCH = "/.twolane-build"
_VARIABLES = "/opt/twolane/variables.json"  # what the installer wants in the image's environment
_MOST_VARIABLE_BYTES = 64 << 10
_KEPT_LOG_BYTES = 16 << 10
_SHOWN_LINES = 15
_SHOWN_LINE_LENGTH = 300
_CLEAN_UP_S = 60


@cache
def _guest_files() -> dict[str, bytes]:
    files = sorted(Path(__file__).with_name("guest").glob("[!_]*.py"))
    return {f"{_SCRATCH}/{file.name}": file.read_bytes() for file in files}


@cache
def installer_digest() -> str:
    return hashlib.sha256(repr(_guest_files()).encode()).hexdigest()


class PackageBuild:
    def __init__(
        self, engine: Engine, store: ImageStore, owner_labels: Labels, settings: ImageSettings
    ) -> None:
        self._engine, self._store = engine, store
        self._owner_labels, self._settings = owner_labels, settings
        self._name = f"twolane-build-{uuid.uuid4().hex[:12]}"
        self._registries = host_network.registry_variables()
        self._log = b""

    async def run(self, base_id: str, packages: Packages, tag: str, labels: Labels) -> None:
        """Makes no image if there was nothing to add. Leaves no container, even if cancelled."""
        try:
            await to_thread.run_sync(self._create, base_id, packages)
            await self._install()
            variables = await to_thread.run_sync(self._variables)
            if packages or variables:
                commit = self._store.commit_builder
                await to_thread.run_sync(commit, self._name, tag, variables, labels)
        finally:
            with anyio.move_on_after(_CLEAN_UP_S, shield=True):
                await to_thread.run_sync(self._engine.remove, self._name)

    def _create(self, base_id: str, packages: Packages) -> None:
        files, env = dict(_guest_files()), dict(self._registries)
        if certificates := host_network.certificates():
            files[bundle := f"{_SCRATCH}/certificates.pem"] = certificates
            env |= dict.fromkeys(host_network.CA_VARIABLES, bundle)
        seconds = math.ceil(self._settings.build_timeout_s) + _CLEAN_UP_S
        orders = {"packages": packages, "env": env, "seconds": seconds}
        files[f"{_SCRATCH}/orders.json"] = msgspec.json.encode(orders)
        install_agent(self._engine, DEFAULT_IMAGE, self._owner_labels)  # it may have been pruned
        spec = BuilderSpec(
            name=self._name,
            image=base_id,
            command=[*layout.python_command(layout.RUNTIME), f"{_SCRATCH}/installer.py"],
            labels=self._owner_labels,
            memory_bytes=self._settings.build_memory_mb << 20,
            volume=agent_volume(),
            archive=archive_holding(files),
        )
        self._store.create_builder(spec)

    async def _install(self) -> None:
        with anyio.move_on_after(self._settings.build_timeout_s) as clock:
            exit_code = await to_thread.run_sync(
                self._store.run_builder, self._name, self._hear, abandon_on_cancel=True
            )
        if clock.cancelled_caught:
            raise self._failure(
                f"Installing the packages took over {self._settings.build_timeout_s:g} s. The "
                "operator can raise `build_timeout_s` under `[images]` in twolane.toml."
            )
        if exit_code:
            raise self._failure("The packages could not be installed. Check names and versions.")

    def _variables(self) -> dict[str, str]:
        said = self._store.read_builder_file(self._name, _VARIABLES, _MOST_VARIABLE_BYTES)
        try:
            return msgspec.json.decode(said, type=dict[str, str])
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._failure(f"A package overwrote {_VARIABLES}.") from None

    def _hear(self, piece: bytes) -> None:
        self._log = (self._log + piece)[-_KEPT_LOG_BYTES:]

    def _failure(self, cause: str) -> ServiceError:
        log = host_network.without_credentials(self._log.decode(errors="replace"), self._registries)
        lines = [line[:_SHOWN_LINE_LENGTH] for line in log.splitlines() if line.strip()]
        return ServiceError(BUILD_FAILED, "\n".join([cause, *lines[-_SHOWN_LINES:]]))
