"""A job's open files."""

import io
import itertools
import stat
from enum import IntFlag
from os import SEEK_CUR, SEEK_END, SEEK_SET

from edge_runtime.filesystem import Filesystem
from edge_runtime.nodes import Directory, File, FileError, Node, Stream, Symlink
from edge_runtime.waiting import on_loop
from router.lane import Output
from workspace.entry import CHUNK_BYTES, Content

_MAX_OPEN = 1024
_MAX_READ_BYTES = 64 << 20


class Open(IntFlag):
    READ = 1
    WRITE = 2
    CREATE = 4
    EXCLUSIVE = 8
    TRUNCATE = 16
    APPEND = 32
    DIRECTORY = 64
    NO_FOLLOW = 128


class OpenFile:
    def __init__(self, node: Node, flags: Open) -> None:
        self.node = node
        self.flags = flags
        self.position = 0


class Descriptors:
    def __init__(self, files: Filesystem, stdin: bytes, output: Output) -> None:
        self._files = files
        self._stdin = io.BytesIO(stdin)
        self._output = output
        self._last_chunk = (b"", b"")  # its hash and its bytes: most reads continue the one before
        self._open = {
            0: OpenFile(Stream(stat.S_IFIFO, "stdin"), Open.READ),
            1: OpenFile(Stream(stat.S_IFIFO, "stdout"), Open.WRITE),
            2: OpenFile(Stream(stat.S_IFIFO, "stderr"), Open.WRITE),
        }

    def get(self, fd: int, needs: Open | None = None) -> OpenFile:
        opened = self._open.get(fd)
        if opened is None or (needs and needs not in opened.flags):
            raise FileError("EBADF")
        return opened

    def directory(self, fd: int) -> Directory:
        node = self.get(fd).node
        if not isinstance(node, Directory):
            raise FileError("ENOTDIR")
        return node

    def install(self, opened: OpenFile, fd: int | None = None) -> int:
        """Give an open file a descriptor: this one, or the lowest that is free."""
        if fd is None:
            fd = next(free for free in itertools.count() if free not in self._open)
        if fd >= _MAX_OPEN:
            raise FileError("EMFILE")
        if isinstance(opened.node, File):
            opened.node.open_count += 1
        if fd in self._open:
            self.close(fd)
        self._open[fd] = opened
        return fd

    def open(
        self, path: str, flags: Open, mode: int = 0o666, start: Directory | None = None
    ) -> int:
        must_create = Open.CREATE | Open.EXCLUSIVE in flags
        follow = not (must_create or Open.NO_FOLLOW in flags)
        directory, name, node = self._files.locate(path, start, follow=follow)
        if node is None:
            if Open.CREATE not in flags:
                raise FileError("ENOENT")
            if path.endswith("/"):
                raise FileError("EISDIR")
            node = File(mode & 0o7777 & ~self._files.umask)
            self._files.add(directory, name, node)
        elif must_create:
            raise FileError("EEXIST")
        else:
            self._reopen(node, flags)
        return self.install(OpenFile(node, flags))

    def _reopen(self, node: Node, flags: Open) -> None:
        if Open.DIRECTORY in flags and not isinstance(node, Directory):
            raise FileError("ENOTDIR")
        if isinstance(node, Symlink):
            raise FileError("ELOOP")
        if isinstance(node, Directory) and flags & (Open.WRITE | Open.CREATE):
            raise FileError("EISDIR")
        node.require(stat.S_IRUSR * (Open.READ in flags) | stat.S_IWUSR * (Open.WRITE in flags))
        if Open.TRUNCATE in flags and isinstance(node, File):
            node.committed = None
            self._resize(node, 0)

    def close(self, fd: int) -> None:
        node = self.get(fd).node
        del self._open[fd]
        if isinstance(node, File):
            node.open_count -= 1
            self._files.release(node)

    def seek(self, fd: int, offset: int, whence: int) -> int:
        opened = self.get(fd)
        if opened.node.type_bits == stat.S_IFIFO:
            raise FileError("ESPIPE")
        origins = {SEEK_SET: 0, SEEK_CUR: opened.position, SEEK_END: opened.node.size}
        if whence not in origins or not 0 <= origins[whence] + offset < 1 << 63:
            raise FileError("EINVAL")
        opened.position = origins[whence] + offset
        return opened.position

    async def read(self, fd: int, size: int, position: int | None = None) -> bytes:
        """Without a `position`, this reads at the descriptor's own and advances it."""
        opened = self.get(fd, Open.READ)
        node, size = opened.node, min(size, _MAX_READ_BYTES)
        if isinstance(node, Stream):
            return self._stdin.read(size) if node.name == "stdin" else b""
        if not isinstance(node, File):
            raise FileError("EISDIR")
        data = await self.read_file(node, opened.position if position is None else position, size)
        if position is None:
            opened.position += len(data)
        return data

    async def read_file(self, file: File, start: int, size: int) -> bytes:
        end = min(start + size, file.size)
        if file.committed is None:
            return bytes(file.data[start:end])
        content = file.committed.content
        if not content.chunks:
            return content.inline[start:end]
        pieces = []
        while start < end:
            number, offset = divmod(start, CHUNK_BYTES)
            pieces.append((await self._chunk(content, number))[offset : offset + end - start])
            start += len(pieces[-1])
        return b"".join(pieces)

    async def _chunk(self, content: Content, number: int) -> bytes:
        name = content.chunks[number]
        if self._last_chunk[0] != name:
            part = Content(min(CHUNK_BYTES, content.size - number * CHUNK_BYTES), chunks=(name,))
            self._last_chunk = name, await on_loop(self._files.snapshot.contents.read, part)
        return self._last_chunk[1]

    async def write(self, fd: int, data: bytes, position: int | None = None) -> int:
        opened = self.get(fd, Open.WRITE)
        node = opened.node
        if isinstance(node, Stream) and node.name in ("stdout", "stderr"):
            self._output.write("stdout" if node.name == "stdout" else "stderr", data)
        elif isinstance(node, File) and data:
            start = opened.position if position is None else position
            start = node.size if Open.APPEND in opened.flags else start
            await self.truncate(node, max(node.size, start + len(data)))
            node.data[start : start + len(data)] = data
            if position is None:
                opened.position = start + len(data)
        return len(data)

    async def truncate(self, node: Node, size: int) -> None:
        if not isinstance(node, File) or size < 0:
            raise FileError("EISDIR" if isinstance(node, Directory) else "EINVAL")
        if node.committed:
            kept = min(size, node.size)
            self._files.charge(kept)
            node.data = bytearray(await self.read_file(node, 0, kept))
            node.committed = None
        self._resize(node, size)

    def _resize(self, file: File, size: int) -> None:
        growth = size - len(file.data)
        self._files.charge(growth)
        if growth > 0:
            file.data += bytes(growth)
        else:
            del file.data[size:]
        file.touch()
