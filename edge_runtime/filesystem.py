"""A job's private file system: `/workspace` over a snapshot, and an empty `/tmp`, all in memory.

Nothing here touches the host's files. Names come from the snapshot as the job asks for them, which
is also how we learn what it read. Failures are Linux's. Any other path moves the job, unless the
container is known to lack it too.
"""

import posixpath
import stat
from stat import S_IRUSR, S_IWUSR, S_IXUSR

from edge_runtime.endings import Stop, lacks
from edge_runtime.nodes import (
    Directory,
    File,
    FileError,
    Node,
    Stream,
    Symlink,
    SystemDirectory,
    node_for,
)
from twolane import Status
from workspace.entry import INLINE_BYTES, Reads
from workspace.paths import MAX_NAME_BYTES, MOUNT, parent_of
from workspace.snapshot import Snapshot

_MAX_LINKS_FOLLOWED = 40
_MAX_PATH_LENGTH = 4095
_NODE_BYTES = 512  # what a name counts towards the cap on writes
_DOTS = (".", "..")

_IMAGE_ROOT = """
    .dockerenv .twolane .twolane-job bin boot dev etc home lib lib64 media mnt opt proc root run
    sbin srv sys tmp usr var workspace
"""
# All that a container of the default image may have in these directories, none of which the job's
# user can write to. A test compares this with the container.
IMAGE_NAMES = {"/": _IMAGE_ROOT.split(), "/home": ["user"], "/media": [], "/mnt": [], "/srv": []}
IMAGE_PERMISSIONS = dict.fromkeys(IMAGE_NAMES, 0o755) | {"/root": 0o700}


class Filesystem:
    def __init__(self, snapshot: Snapshot, write_bytes: int) -> None:
        self.snapshot = snapshot
        self.reads = Reads()
        self.umask = 0o022
        self.outside_is_absent = False
        self.bytes_held = 0
        self._write_bytes = write_bytes
        self.root = SystemDirectory(0o755)
        self.workspace = self.cwd = Directory(0o755, origin="")
        self.tmp = Directory(0o1777)
        devices = SystemDirectory(0o755)
        devices.attach("null", Stream(stat.S_IFCHR, "null"))
        for name in ("stdin", "stdout", "stderr"):
            devices.attach(name, Stream(stat.S_IFIFO, name))
        self.root.attach(MOUNT.lstrip("/"), self.workspace)
        self.root.attach("tmp", self.tmp)
        self.root.attach("dev", devices)

    def close(self) -> None:
        """Frees the files now: directories refer to each other, so they would wait for a GC."""
        pending: list[Node | None] = [self.root]
        while pending:
            if isinstance(node := pending.pop(), Directory):
                pending += node.children.values()
                node.children = {}

    def charge(self, size: int) -> None:
        self.bytes_held += size
        if self.bytes_held > self._write_bytes:
            raise Stop(Status.DISK_EXCEEDED)

    def child(self, directory: Directory, name: str) -> Node | None:
        if name in directory.children:
            return directory.children[name]
        if name in _DOTS:
            return directory if name == "." else directory.parent
        if isinstance(directory, SystemDirectory):
            return self._system_child(directory, name)
        if _is_too_long(name):
            raise FileError("ENAMETOOLONG")
        if name.encode(errors="surrogateescape").decode(errors="ignore") != name:
            raise lacks("uses a file name that is not UTF-8")
        if directory.origin is None:
            return None
        path = posixpath.join(directory.origin, name)
        entry = self.snapshot.entry(path)
        if entry is None and path in self.snapshot.cached:
            raise lacks(f"uses {path}, which is cached for containers")
        if entry is None:
            self.charge(_NODE_BYTES)  # or misses could fill the worker's memory
        self.reads.paths.add(path)
        directory.attach(name, node_for(path, entry) if entry else None)
        return directory.children[name]

    def entries(self, directory: Directory) -> dict[str, Node]:
        """Everything in a directory, by sorted name."""
        if isinstance(directory, SystemDirectory):
            raise self._outside(directory.path)
        if directory.origin is not None:
            for cached in self.snapshot.cached:
                if parent_of(cached) == directory.origin:
                    self.child(directory, posixpath.basename(cached))
            self.reads.listings.add(directory.origin)
            for name, entry in self.snapshot.children(directory.origin).items():
                if name not in directory.children:
                    directory.attach(name, node_for(posixpath.join(directory.origin, name), entry))
        return {name: node for name, node in sorted(directory.children.items()) if node}

    def locate(
        self, path: str, start: Directory | None = None, *, follow: bool = True
    ) -> tuple[Directory, str, Node | None]:
        """Where a path leads: a directory, a name in it, and what has that name, if anything."""
        if not path:
            raise FileError("ENOENT")
        if len(path) > _MAX_PATH_LENGTH:
            raise FileError("ENAMETOOLONG")
        directory = self.root if path.startswith("/") else start or self.cwd
        names, links = _names_last_first(path), 0
        while True:
            name = names.pop()
            directory.require(S_IXUSR)
            node = self.child(directory, name)
            if isinstance(node, Symlink) and (names or follow or path.endswith("/")):
                if (links := links + 1) > _MAX_LINKS_FOLLOWED:
                    raise FileError("ELOOP")
                target = node.target.decode(errors="surrogateescape")
                directory = self.root if target.startswith("/") else directory
                names += _names_last_first(target)
            elif names:
                directory = _as_directory(node)
            else:
                if node and path.endswith("/"):
                    _as_directory(node)
                if node and directory.origin is not None and name not in _DOTS:
                    self.reads.paths.add(posixpath.join(directory.origin, name))
                return directory, name, node

    def find(self, path: str, start: Directory | None = None, *, follow: bool = True) -> Node:
        return _existing(self.locate(path, start, follow=follow)[2])

    def find_directory(self, path: str, start: Directory | None = None) -> Directory:
        return _as_directory(self.find(path, start))

    def realpath(self, path: str) -> str:
        directory, name, node = self.locate(path)
        if isinstance(_existing(node), Directory):
            return _as_directory(node).path
        return posixpath.join(directory.path, name)

    def chdir(self, path: str) -> None:
        directory = self.find_directory(path)
        directory.require(S_IXUSR)
        self.cwd = directory

    def listdir(self, directory: Directory) -> dict[str, Node]:
        directory.require(S_IRUSR)
        return self.entries(directory)

    def add(self, directory: Directory, name: str, node: Node) -> None:
        self._require_changeable(directory)
        if name not in directory.children:
            self.charge(_NODE_BYTES)
        directory.attach(name, node)
        directory.touch()

    def _add_at(self, path: str, start: Directory | None, node: Node) -> None:
        directory, name, existing = self.locate(path.rstrip("/") or path, start, follow=False)
        if existing:
            raise FileError("EEXIST")
        self.add(directory, name, node)

    def mkdir(self, path: str, mode: int = 0o777, start: Directory | None = None) -> None:
        self._add_at(path, start, Directory(mode & 0o1777 & ~self.umask))

    def symlink(self, target: bytes, path: str, start: Directory | None = None) -> None:
        if not target:
            raise FileError("ENOENT")
        if len(target) > INLINE_BYTES:
            raise lacks("makes a symbolic link longer than the edge keeps")
        self.charge(len(target))
        self._add_at(path, start, Symlink(target))

    def readlink(self, path: str, start: Directory | None = None) -> bytes:
        node = self.find(path, start, follow=False)
        if not isinstance(node, Symlink):
            raise FileError("EINVAL")
        return node.target

    def unlink(self, path: str, start: Directory | None = None) -> None:
        directory, name, node = self.locate(path, start, follow=False)
        if isinstance(_existing(node), Directory):
            raise FileError("EISDIR")
        self._remove(directory, name)

    def rmdir(self, path: str, start: Directory | None = None) -> None:
        directory, name, node = self.locate(path.rstrip("/") or path, start, follow=False)
        if name in _DOTS:
            raise FileError("EINVAL" if name == "." else "ENOTEMPTY")
        doomed = _as_directory(node)
        self._require_changeable(directory)
        if self.entries(doomed):
            raise FileError("ENOTEMPTY")
        self._remove(directory, name)

    def rename(
        self,
        old: str,
        new: str,
        old_start: Directory | None = None,
        new_start: Directory | None = None,
    ) -> None:
        source, old_name, node = self.locate(old, old_start, follow=False)
        target, new_name, replaced = self.locate(new, new_start, follow=False)
        if self._in_workspace(source) != self._in_workspace(target):
            raise FileError("EXDEV")  # they are separate mounts in a container
        if old_name in _DOTS or new_name in _DOTS:
            raise FileError("EBUSY")
        if _existing(node) is replaced:
            return
        self._require_changeable(source)
        self._require_changeable(target)
        if node in target.lineage:
            raise FileError("EINVAL")
        if isinstance(node, Directory):
            if replaced and self.entries(_as_directory(replaced)):
                raise FileError("ENOTEMPTY")
        elif isinstance(replaced, Directory):
            raise FileError("EISDIR")
        elif new.endswith("/"):
            raise FileError("ENOTDIR")
        if replaced:
            self._remove(target, new_name)
        self._detach(source, old_name)
        self.add(target, new_name, _existing(node))

    def release(self, file: File) -> None:
        """Take back the room of a file that has neither a name nor a descriptor left."""
        if not file.linked and not file.open_count:
            self.charge(-len(file.data))
            file.data = bytearray()

    def _remove(self, directory: Directory, name: str) -> None:
        self._require_changeable(directory)
        if isinstance(node := directory.children[name], File):
            node.linked = False
            self.release(node)
        self._detach(directory, name)

    def _detach(self, directory: Directory, name: str) -> None:
        origin = directory.origin
        if origin is not None and self.snapshot.entry(posixpath.join(origin, name)):
            directory.attach(name, None)  # or the snapshot's would show again
        else:
            del directory.children[name]
            self.charge(-_NODE_BYTES)
        directory.touch()

    def _system_child(self, directory: SystemDirectory, name: str) -> Node | None:
        path = posixpath.join(directory.path, name)
        if self.outside_is_absent or directory.path not in IMAGE_NAMES or _is_too_long(name):
            raise self._outside(path)
        if name not in IMAGE_NAMES[directory.path]:
            return None
        if path not in IMAGE_PERMISSIONS:
            raise self._outside(path)
        directory.attach(name, SystemDirectory(IMAGE_PERMISSIONS[path]))
        return directory.children[name]

    def _outside(self, path: str) -> Exception:
        need = f"uses {path}, and the edge has only {MOUNT} and /tmp"
        return FileError("ENOENT") if self.outside_is_absent else lacks(need)

    def _in_workspace(self, directory: Directory) -> bool:
        return self.workspace in directory.lineage

    def _require_changeable(self, directory: Directory) -> None:
        if isinstance(directory, SystemDirectory) and self.outside_is_absent:
            raise self._outside(directory.path)
        if directory.removed:
            raise FileError("ENOENT")
        directory.require(S_IWUSR)


def _is_too_long(name: str) -> bool:
    return len(name.encode(errors="surrogateescape")) > MAX_NAME_BYTES


def _names_last_first(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name] or ["."]


def _existing(node: Node | None) -> Node:
    if node is None:
        raise FileError("ENOENT")
    return node


def _as_directory(node: Node | None) -> Directory:
    if not isinstance(node, Directory):
        raise FileError("ENOTDIR" if node else "ENOENT")
    return node
