"""Answers requests about workspaces and blobs. Clients never read the streams themselves."""

import msgspec

from router.admission import check_name
from router.direct_commits import commit_directly
from router.principal import Principal
from router.storage import Storage
from router.storage_meter import StorageMeter
from twolane import RequestError
from twolane._messages import (
    Bytes,
    FileKind,
    Listing,
    ListRequest,
    StoredFile,
    Ticket,
    WriteRequest,
    Written,
)
from workspace.entry import DIRECTORY, Changes, Entry, Kind
from workspace.paths import ancestors_of, clean_path
from workspace.snapshot import Tree
from workspace.version import Version

PAGE_BYTES = 600_000
_KINDS: dict[Kind, FileKind] = {
    Kind.FILE: "file",
    Kind.DIRECTORY: "directory",
    Kind.SYMLINK: "symlink",
}


class FileDesk:
    def __init__(self, storage: Storage, principal: Principal, meter: StorageMeter) -> None:
        self._storage = storage
        self._meter = meter
        self._sender = principal
        self._principal = principal.name

    async def put_file_chunk(self, chunk: bytes) -> Ticket:
        await self._meter.admit_chunk(chunk)
        return Ticket(await self._storage.files.put(self._principal, chunk))

    async def put_attachment_chunk(self, chunk: bytes) -> Ticket:
        await self._meter.admit_chunk(chunk)
        return Ticket(await self._storage.attachments.put(self._principal, chunk))

    async def get_chunk(self, request: Ticket) -> Bytes:
        files, attachments = self._storage.files, self._storage.attachments
        tickets = files if request.ticket.startswith(files.store) else attachments
        return Bytes(await tickets.get(self._principal, request.ticket))

    async def list(self, request: ListRequest) -> Listing:
        scope = self._sender.key.readable(check_name("workspace", request.workspace))
        workspace = self._storage.store.workspace(request.workspace)
        version = await workspace.version(request.at, scope)
        path = clean_path(request.path)
        entry = version.entry(path)
        if entry is None:
            raise RequestError(
                "unknown_path",
                f"There is no {path!r} in version {version.number} of {request.workspace}.",
            )
        children, room = {}, PAGE_BYTES
        for name, child in version.children_after(path, request.after):
            children[name] = self._stored_file(child)
            if (room := room - len(msgspec.json.encode((name, children[name])))) < 0:
                break
        file, following = self._stored_file(entry), name if room < 0 else None
        return Listing(version.number, path, file, children, following, workspace.exists)

    async def write(self, request: WriteRequest) -> Written:
        """A direct write reads nothing, so it goes on top of whatever is newest."""
        changes = {clean_path(path): self._entry(file) for path, file in request.files.items()}
        if changes.pop("", DIRECTORY) is not DIRECTORY:
            raise RequestError("invalid_path", "Give a path inside the workspace, not its root.")
        if written := [entry for entry in changes.values() if entry]:
            await self._meter.admit(sum(len(entry.content.inline) for entry in written))

        async def propose(newest: Version) -> Changes:
            if not request.replace:
                _refuse_change_of_kind(changes, newest)
            return changes

        return await commit_directly(self._storage, self._sender, request, "write", propose)

    def _stored_file(self, entry: Entry) -> StoredFile:
        return stored_file(entry, self._storage, self._sender)

    def _entry(self, file: StoredFile | None) -> Entry | None:
        if file is None or file.kind == "directory":
            return DIRECTORY if file else None
        content = self._storage.files.redeem(self._principal, file.content)
        if file.kind == "file":
            return Entry(Kind.FILE, content, file.executable)
        if not content.inline or b"\0" in content.inline:
            raise RequestError("invalid_path", "A link's content is its target: a short path.")
        return Entry.symlink(content.inline)


def stored_file(entry: Entry, storage: Storage, reader: Principal) -> StoredFile:
    content = storage.files.issue(reader.name, entry.content)
    return StoredFile(_KINDS[entry.kind], content, entry.executable, entry.modified_s)


def _refuse_change_of_kind(changes: Changes, base: Tree) -> None:
    """A file put over a directory, or under a file, is far more often a slip than a wish."""
    written = {path: entry for path, entry in changes.items() if entry}
    parents = {above: DIRECTORY for path in written for above in ancestors_of(path)}
    for path, entry in (parents | written).items():
        before = base.entry(path)
        if before and (before.kind is Kind.DIRECTORY) != (entry.kind is Kind.DIRECTORY):
            raise RequestError(
                "invalid_path",
                f"{path!r} is a {_KINDS[before.kind]} in the workspace, and this would make it a "
                f"{_KINDS[entry.kind]}. Remove it first, or choose another path.",
            )
