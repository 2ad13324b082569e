"""Bringing a container's checkout to a job's snapshot, by sending only what differs."""

from collections.abc import Iterable

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink, AgentLost
from heavy_runtime.container import Container
from router.lane import Attempt
from workspace.entry import Entry, Kind
from workspace.paths import parent_of
from workspace.snapshot import ContentStore, VersionedTree

_BLOCK_BYTES = 4096
_MOST_MANIFEST_BYTES = 1 << 30


def cached_paths_for(attempt: Attempt, paths: list[str]) -> list[str]:
    """Those that have a place in this job's version, under its profile."""
    tree = attempt.snapshot.base
    return [
        path
        for path in paths
        if attempt.persistence.fate_of(path, tree) == "cached"
        and (parent := tree.entry(parent_of(path)))
        and parent.kind is Kind.DIRECTORY
    ]


async def send_snapshot(container: Container, attempt: Attempt) -> int:
    """Returns how much of the disk the snapshot takes, at most."""
    link, checkout, snapshot = container.link, container.checkout, attempt.snapshot
    cache, tree = checkout.cache, snapshot.base
    cached_before, cache.paths = cache.paths, cached_paths_for(attempt, cache.paths)
    for path in set(cached_before) - set(cache.paths):
        await link.queue(frames.REMOVED, path.encode())
    differences = _differences(tree, container.version, container.doubtful)
    sent_bytes = await send_entries(link, snapshot.contents, differences)
    if snapshot.workspace:
        await _seal(container, snapshot.version)
    checkout.sent_bytes = sent_bytes + (0 if container.version is None else checkout.sent_bytes)

    # After the seal, so that the next container erases them.
    for path in snapshot.laid:
        if tree.entry(path) is None:
            await link.queue(frames.OWN_FILE, path.encode())
    return checkout.sent_bytes + await send_entries(
        link, snapshot.contents, sorted(snapshot.laid.items())
    )


def _differences(
    tree: VersionedTree, version: int | None, doubtful: list[str]
) -> Iterable[tuple[str, Entry | None]]:
    """Parents come before their children."""
    differences = {path: tree.entry(path) for path in doubtful}
    if version is None:
        yield from ((path, None) for path, entry in differences.items() if entry is None)
        yield from tree.walk()
        return
    for path in doubtful:
        differences.update(tree.walk(path))
    differences |= tree.changes_since(version)
    yield from sorted(differences.items())


async def send_entries(
    link: AgentLink, contents: ContentStore, entries: Iterable[tuple[str, Entry | None]]
) -> int:
    disk_bytes = 0
    for path, entry in entries:
        if entry is None:
            await link.queue(frames.REMOVED, path.encode())
            continue
        content = entry.content
        header = frames.ENTRY_HEADER.pack(
            entry.kind, entry.executable, content.size, entry.modified_s
        )
        await link.queue(frames.ENTRY, header + path.encode())
        if entry.kind is Kind.SYMLINK:
            await link.queue(frames.DATA, content.inline)
        elif content.size:
            async for piece in contents.stream(content):
                await link.queue(frames.DATA, piece)
        disk_bytes += content.size + _BLOCK_BYTES
    return disk_bytes


async def _seal(container: Container, version: int) -> None:
    """Take the manifest while the agent can still be believed."""
    link, checkout = container.link, container.checkout
    checkout.begin_manifest()
    room = _MOST_MANIFEST_BYTES
    await link.send(frames.SEAL)
    while (frame := await link.receive({frames.MANIFEST, frames.DONE}))[0] != frames.DONE:
        checkout.extend_manifest(frame[1])
        if (room := room - len(frame[1])) < 0:
            raise AgentLost("its agent listed too many paths")
    checkout.version, checkout.listed_in = version, container.model.foreign_image
    checkout.cache.taken_as_is = False
    checkout.save()
    checkout.sealed.set()
