"""Debian 13's packages, fetched and verified by apt without root or any change to the system."""

import shutil
import subprocess
from pathlib import Path

from twolane import ServiceError

SUITE = "trixie"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class DebianArchive:
    """An apt whose sources, lists and downloads are all in `directory`, with nothing installed."""

    def __init__(self, directory: Path, architecture: str | None = None) -> None:
        self.mirror = _configured_mirror()
        self._downloads = directory / "archives"
        for needed in (self._downloads / "partial", directory / "lists" / "partial"):
            needed.mkdir(parents=True)
        (directory / "empty").mkdir()
        (directory / "status").touch()
        (directory / "sources.list").write_text(self.source)
        self._options = {
            "Dir::Etc::SourceList": directory / "sources.list",
            "Dir::Etc::SourceParts": directory / "empty",
            "Dir::Etc::Preferences": directory / "preferences",
            "Dir::Etc::PreferencesParts": directory / "empty",
            "Dir::State": directory,
            "Dir::State::Lists": directory / "lists",
            "Dir::State::status": directory / "status",
            "Dir::Cache": directory,
            "Dir::Cache::Archives": self._downloads,
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
        } | ({"APT::Architecture": architecture} if architecture else {})
        # The machine's hooks would act on the system's own lists and downloads.
        self._no_hooks = directory / "no-hooks.conf"
        self._no_hooks.write_text(
            "#clear APT::Update::Pre-Invoke;\n"
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        self._apt_get("update", "--error-on=any")

    @property
    def source(self) -> str:
        return f"deb [signed-by={KEYRING}] {self.mirror} {SUITE} main\n"

    def download(self, package: str) -> Path:
        self._apt_get("download", package)
        return next(self._downloads.glob(f"{package}_*.deb"))

    def download_with_dependencies(self, *packages: str) -> list[Path]:
        self._apt_get("install", "--download-only", "--yes", *packages)
        return sorted(self._downloads.glob("*.deb"))

    def _apt_get(self, *arguments: str) -> None:
        options = [f"--option={name}={value}" for name, value in self._options.items()]
        _run("apt-get", "-c", str(self._no_hooks), *options, *arguments, cwd=self._downloads)


def _configured_mirror() -> str:
    if not shutil.which("apt-get") or not KEYRING.exists():
        raise _unavailable("this machine lacks apt or Debian's signing keys")
    mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise _unavailable("apt lists no Debian mirror; `apt-get update` may mend that")
    return mirrors[0]


def _run(*command: str, cwd: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise _unavailable(f"apt said: {done.stderr.strip()[-500:]}")
    return done.stdout


def _unavailable(cause: str) -> ServiceError:
    return ServiceError("debian_unavailable", f"Debian's packages cannot be fetched: {cause}")
