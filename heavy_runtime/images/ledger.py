"""When each image was last used, which the engine does not record. Shared by a host's processes."""

from pathlib import Path

from filelock import BaseFileLock, FileLock


class Ledger:
    """An empty file for each image: its time of change is the image's last use."""

    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir / "images"

    def note_use(self, image: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self.entry(image).touch()

    def last_use(self, image: str) -> float | None:
        try:
            return self.entry(image).stat().st_mtime
        except FileNotFoundError:
            return None

    def forget(self, image: str) -> None:
        self.entry(image).unlink(missing_ok=True)

    def lock(self, image: str) -> BaseFileLock:
        """Held while the image is built, and freed by the system if its holder dies."""
        return FileLock(self.entry(image).with_suffix(".lock"), thread_local=False)

    def entry(self, image: str) -> Path:
        return self._folder / image.replace(":", "-")
