"""What the host keeps about one Python guest, as its `Process.state`."""

from edge_runtime.nodes import Node
from edge_runtime.process import Process
from edge_runtime.python.exchanges import Exchanges
from edge_runtime.python.layout import SCRATCH, STDOUT, STDOUT_BYTES, STDOUT_USED, Layout
from edge_runtime.python.library import Library

_MAX_PATH_BYTES = 4096


class State:
    def __init__(self, process: Process, layout: Layout, library: Library | None) -> None:
        self.layout = layout
        self.library = library
        self.reply = b""  # to the last request on the channel
        self.parcel = bytearray()  # what the guest has handed over in pieces
        self.exchanges = Exchanges()
        self.listings: dict[int, list[tuple[str, Node]]] = {}  # by descriptor, last name first
        self._process = process
        self._stdout_taken = 0
        self._gathers_stdout = True
        process.state = self
        process.after_turn = self.take_stdout

    def text_at(self, address: int) -> str:
        """A C string, cut off just beyond the longest path."""
        instance = self._process.instance
        data = instance.read(address, min(_MAX_PATH_BYTES, instance.memory_size() - address))
        return data.partition(b"\0")[0].decode(errors="surrogateescape")

    def path_at(self, address: int) -> str:
        path = self.text_at(address)
        if self.library and path.startswith(("/usr/", "/home/", "/etc/")):
            self.library.mount(self._process.files, path)
        return path

    def lend(self, data: bytes) -> int:
        """The address of these bytes, with a NUL after them, until the next are lent."""
        self._process.instance.write(self.layout.shared + SCRATCH, data + b"\0")
        return self.layout.shared + SCRATCH

    def take_parcel(self) -> bytes:
        parcel, self.parcel = self.parcel, bytearray()
        return bytes(parcel)

    def take_stdout(self) -> None:
        """Pass on what the glue has gathered. The guest may be in the middle of adding to it."""
        instance, shared, taken = self._process.instance, self.layout.shared, self._stdout_taken
        if self._gathers_stdout:
            used = int.from_bytes(instance.read(shared + STDOUT_USED, 4), "little")
            if taken < used <= STDOUT_BYTES:
                data = instance.read(shared + STDOUT + taken, used - taken)
                self._process.attempt.output.write("stdout", data)
                self._stdout_taken = used

    def empty_stdout(self) -> None:
        """Only during a host call, when the glue is not using its buffer."""
        if self._gathers_stdout:
            self.take_stdout()
            self._mark_stdout_used(0)

    def forget_descriptor(self, fd: int) -> None:
        """Call before a descriptor is closed or replaced."""
        self.listings.pop(fd, None)
        if fd == 1:
            self.take_stdout()
            self._gathers_stdout = False
            self._mark_stdout_used(STDOUT_BYTES)

    def _mark_stdout_used(self, used: int) -> None:
        self._stdout_taken = used
        self._process.instance.write(self.layout.shared + STDOUT_USED, used.to_bytes(4, "little"))


def state_of(process: Process) -> State:
    state: State = process.state
    return state
