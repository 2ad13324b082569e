"""The files, directories and links of a job's private file system."""

import stat
import time

from workspace.entry import Entry, Kind

DIRECTORY_SIZE = 4096


class FileError(Exception):
    """A failure that the program sees. `code` is POSIX's name, since numbers differ by guest."""

    def __init__(self, code: str) -> None:
        self.code = code


class Node:
    type_bits = 0

    def __init__(self, permissions: int, modified_s: float = 0) -> None:
        self.permissions = permissions
        self.modified_ns = self.accessed_ns = int(modified_s * 1e9) or time.time_ns()
        self.changed_ns = self.modified_ns

    @property
    def mode(self) -> int:
        return self.type_bits | self.permissions

    @property
    def inode(self) -> int:
        return id(self) >> 4 & 0xFFFFFFFF

    @property
    def size(self) -> int:
        return 0

    def require(self, permission: int) -> None:
        """The job's user is the owner, so only the owner's bits count."""
        if self.permissions & permission != permission:
            raise FileError("EACCES")

    def touch(self) -> None:
        self.modified_ns = self.changed_ns = time.time_ns()


class File(Node):
    """Its bytes stay in the store, as `committed`, until the job first changes them."""

    type_bits = stat.S_IFREG

    def __init__(self, permissions: int, committed: Entry | None = None) -> None:
        super().__init__(permissions, committed.modified_s if committed else 0)
        self.committed = committed
        self.data = bytearray()
        self.open_count = 0
        self.linked = True

    @property
    def size(self) -> int:
        return self.committed.content.size if self.committed else len(self.data)


class Directory(Node):
    """`origin` is its path in the snapshot, whose entries show wherever `children` is silent."""

    type_bits = stat.S_IFDIR

    def __init__(self, permissions: int, origin: str | None = None, modified_s: float = 0) -> None:
        super().__init__(permissions, modified_s)
        self.origin = origin
        self.children: dict[str, Node | None] = {}  # None: known to be absent
        self.parent = self
        self.name = ""

    @property
    def size(self) -> int:
        return DIRECTORY_SIZE

    def attach(self, name: str, node: Node | None) -> None:
        self.children[name] = node
        if isinstance(node, Directory):
            node.parent, node.name = self, name

    @property
    def lineage(self) -> list["Directory"]:
        """This directory and those above it, without the root."""
        found, directory = [], self
        while directory.parent is not directory:
            found.append(directory)
            directory = directory.parent
        return found

    @property
    def removed(self) -> bool:
        return self.parent is not self and self.parent.children.get(self.name) is not self

    @property
    def path(self) -> str:
        return "/" + "/".join(directory.name for directory in reversed(self.lineage))


class SystemDirectory(Directory):
    """One that holds more in a container than here, so that only its known names may be used."""

    def require(self, permission: int) -> None:
        """Root owns it, so the bits for others count."""
        if self.permissions << 6 & permission != permission:
            raise FileError("EACCES")


class Symlink(Node):
    type_bits = stat.S_IFLNK

    def __init__(self, target: bytes, modified_s: float = 0) -> None:
        super().__init__(0o777, modified_s)
        self.target = target

    @property
    def size(self) -> int:
        return len(self.target)


class Stream(Node):
    """A pipe or a device."""

    def __init__(self, type_bits: int, name: str) -> None:
        super().__init__(0o666 if type_bits == stat.S_IFCHR else 0o600)
        self.type_bits = type_bits
        self.name = name


def node_for(path: str, entry: Entry) -> Node:
    match entry.kind:
        case Kind.FILE:
            return File(0o755 if entry.executable else 0o644, entry)
        case Kind.DIRECTORY:
            return Directory(0o755, path, entry.modified_s)
        case Kind.SYMLINK:
            return Symlink(entry.content.inline, entry.modified_s)
