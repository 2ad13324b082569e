"""One version of a workspace, as a lane sees it."""

from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from typing import Protocol

from workspace.entry import DIRECTORY, Changes, Content, Entry, Kind
from workspace.paths import ancestors_of, new_ancestors_of, parent_of


class Tree(Protocol):
    """Names and entries. Look-ups are local and quick, and any thread may make them."""

    def entry(self, path: str) -> Entry | None:
        """What is at exactly this path. Links are not followed, and the root is a directory."""

    def children(self, path: str) -> dict[str, Entry]:
        """A directory's entries by name."""

    def walk(self, path: str = "") -> Iterator[tuple[str, Entry]]:
        """Everything beneath a directory, parents before their children."""


class ContentStore(Protocol):
    def stream(self, content: Content) -> AsyncIterator[bytes]: ...

    async def read(self, content: Content) -> bytes: ...

    async def write(self, data: bytes | AsyncIterable[bytes]) -> Content:
        """Keep these bytes, which may come in pieces of any size."""


class VersionedTree(Tree, Protocol):
    def changes_since(self, version: int) -> Changes:
        """What turns another version that this process has read, older or newer, into this one."""


class EmptyTree:
    """The working directory of a job that has no workspace."""

    def entry(self, path: str) -> Entry | None:
        return None if path else DIRECTORY

    def children(self, path: str) -> dict[str, Entry]:
        return {}

    def walk(self, path: str = "") -> Iterator[tuple[str, Entry]]:
        return iter(())

    def changes_since(self, version: int) -> Changes:
        return {}


class Snapshot:
    """A `Tree`: one committed version (`base`), with a job's own files laid over it."""

    def __init__(
        self,
        workspace: str | None,
        version: int,
        base: VersionedTree,
        contents: ContentStore,
        files: Mapping[str, Entry] | None = None,
        cached: frozenset[str] = frozenset(),
        life: int = 0,
    ) -> None:
        self.workspace = workspace
        self.version = version
        self.life = life  # grows each time that the workspace is deleted
        self.base = base
        self.contents = contents
        self.cached = cached  # paths that a container may find there too, and this tree lacks
        # The job's files, and the directories that they need and `base` lacks.
        self.laid: dict[str, Entry] = {}
        self._laid_children: dict[str, dict[str, Entry]] = {}
        seen: set[str] = set()
        for path, entry in (files or {}).items():
            for directory in new_ancestors_of(path, seen):
                seen.add(directory)
                committed = base.entry(directory)
                if committed is None or committed.kind is not Kind.DIRECTORY:
                    self._lay(directory, DIRECTORY)
            self._lay(path, entry)

    def _lay(self, path: str, entry: Entry) -> None:
        self.laid[path] = entry
        self._laid_children.setdefault(parent_of(path), {})[path.rpartition("/")[2]] = entry

    def _hidden(self, path: str) -> bool:
        """Whether something laid at or above this path hides what `base` has there."""
        laid = self.laid
        return bool(laid) and (path in laid or any(above in laid for above in ancestors_of(path)))

    def entry(self, path: str) -> Entry | None:
        return self.laid.get(path) if self._hidden(path) else self.base.entry(path)

    def children(self, path: str) -> dict[str, Entry]:
        committed = {} if self._hidden(path) else self.base.children(path)
        return committed | self._laid_children.get(path, {})

    def walk(self, path: str = "") -> Iterator[tuple[str, Entry]]:
        yield from (found for found in self.base.walk(path) if not self._hidden(found[0]))
        prefix = f"{path}/" if path else ""
        yield from (
            (laid, self.laid[laid]) for laid in sorted(self.laid) if laid.startswith(prefix)
        )
