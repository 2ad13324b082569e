"""Sending a snapshot into a container's working directory."""

from heavy_runtime.agent import frames
from heavy_runtime.agent_link import AgentLink
from workspace.entry import Kind
from workspace.snapshot import Snapshot

_BLOCK_BYTES = 4096


async def send_snapshot(link: AgentLink, snapshot: Snapshot) -> int:
    """Returns how much of the container's disk that takes, at most."""
    disk_bytes = 0
    for path, entry in snapshot.walk():
        content = entry.content
        header = frames.ENTRY_HEADER.pack(
            entry.kind, entry.executable, content.size, entry.modified_s
        )
        await link.queue(frames.ENTRY, header + path.encode())
        if entry.kind is Kind.SYMLINK:
            await link.queue(frames.DATA, content.inline)
        elif content.size:
            async for piece in snapshot.contents.stream(content):
                await link.queue(frames.DATA, piece)
        disk_bytes += content.size + _BLOCK_BYTES
    return disk_bytes
