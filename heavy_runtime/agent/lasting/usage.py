"""What the sandbox has used so far."""

import asyncio
import os
import resource
import time
from contextlib import suppress

from .. import layout
from ..cgroup import Cgroup
from .call import Call
from .incoming import Incoming


class Usage:
    def __init__(self, incoming: Incoming) -> None:
        self._incoming = incoming
        self._cgroup = Cgroup()

    async def measure(self, call: Call) -> None:
        cpu_ms, memory_bytes = self._cgroup.cpu_ms(), self._cgroup.memory_bytes()
        if cpu_ms and memory_bytes:
            cpu_ms -= time.process_time() * 1e3
        else:  # gVisor shows only part of a cgroup
            cpu_ms, memory_bytes = _sum_of_processes()
        await call.give({"cpu_ms": max(0, cpu_ms), "memory_bytes": memory_bytes})

    async def measure_disk(self, call: Call) -> None:
        """Gives how far the working directory has grown, or null if some of it is closed."""
        total, count, unvisited = -self._incoming.received_bytes, 0, [layout.WORKSPACE]
        while unvisited:
            try:
                with os.scandir(unvisited.pop()) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            unvisited.append(entry.path)
                        else:
                            with suppress(FileNotFoundError):
                                total += entry.stat(follow_symlinks=False).st_size
                        if (count := count + 1) % 500 == 0:
                            await asyncio.sleep(0)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                await call.give(None)
                return
        await call.give(max(0, total))


def _sum_of_processes() -> tuple[float, int]:
    buried = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s, pages = buried.ru_utime + buried.ru_stime, 0
    for pid in (each for each in os.listdir("/proc") if each.isdigit() and each != "1"):
        with suppress(OSError), open(f"/proc/{pid}/stat") as file:
            fields = file.read().rpartition(")")[2].split()
            cpu_s += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            pages += int(fields[21])
    return cpu_s * 1e3, pages * resource.getpagesize()
