"""Gathering, without root, the packages that `recipes/packages.Dockerfile` makes a base from."""

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heavy_runtime.debian_archive import DebianArchive
from twolane import ServiceError

_DEBIAN_PACKAGES = ("?essential", "apt", "ca-certificates", "mawk")
_RUNTIMES_PREFIX = "/opt/rt"


def gather_debian(scratch: Path, architecture: str) -> dict[str, Path]:
    archive = DebianArchive(scratch / "apt", architecture)
    sources = scratch / "sources.list"
    sources.write_text(archive.source)
    members = {sources.name: sources}
    for package in archive.download_with_dependencies(*_DEBIAN_PACKAGES):
        unpacked = scratch / f"{package.name.partition('_')[0]}.tar"
        with unpacked.open("wb") as file:
            subprocess.run(["dpkg-deb", "--fsys-tarfile", package], stdout=file, check=True)
        members[f"packages/{package.name}"] = package
        members[f"unpacked/{unpacked.name}"] = unpacked
    return members


def gather_runtimes(scratch: Path, architecture: str, specs: list[str]) -> dict[str, Path]:
    # A thread of its own, since the caller's may already be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        installing = thread.submit(asyncio.run, _install(scratch, architecture, specs))
    if error := installing.exception():  # rattler's errors share no base class
        raise ServiceError(
            "conda_unavailable", f"conda-forge's packages cannot be fetched: {error}"
        ) from error
    return {"runtimes": scratch / "runtimes"}


async def _install(scratch: Path, architecture: str, specs: list[str]) -> None:
    import rattler  # large, and needed only here

    platform = rattler.Subdir("linux-aarch64" if architecture == "arm64" else "linux-64")
    image_provides = {"__unix": "0", "__linux": "4.18", "__glibc": "2.41"}
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        platforms=[platform, "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in image_provides.items()
        ],
    )
    await rattler.install(
        records,
        scratch / "runtimes",
        cache_dir=scratch / "downloads",
        platform=platform,
        alternative_target_prefix=_RUNTIMES_PREFIX,
        show_progress=False,
    )
