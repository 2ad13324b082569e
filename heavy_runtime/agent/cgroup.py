"""The container's usage, from cgroup v1 or v2. What a runtime does not show counts as zero."""


class Cgroup:
    def __init__(self, root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> None:
        self._root = root
        self._unified = bool(_text(f"{root}/cgroup.controllers"))
        for line in _text(membership).splitlines():
            # Without a cgroup namespace, v2 shows the host's whole tree.
            if self._unified and line.startswith("0::") and _text(f"{root}{line[3:]}/cpu.stat"):
                self._root += line[3:]

    def cpu_ms(self) -> float:
        if self._unified:
            return self._field("cpu.stat", "usage_usec") / 1e3
        return int(_text(f"{self._root}/cpuacct/cpuacct.usage") or 0) / 1e6

    def memory_bytes(self) -> int:
        """Without the page cache, which the kernel takes back before it kills anything."""
        if self._unified:
            return self._field("memory.stat", "anon", "shmem")
        return self._field("memory/memory.stat", "total_rss", "total_shmem")

    def memory_kills(self) -> int:
        file = "memory.events" if self._unified else "memory/memory.oom_control"
        return self._field(file, "oom_kill")

    def refused_forks(self) -> int:
        return self._field("pids.events" if self._unified else "pids/pids.events", "max")

    def _field(self, file: str, *names: str) -> int:
        rows = (line.split() for line in _text(f"{self._root}/{file}").splitlines())
        return sum(int(row[1]) for row in rows if row[0] in names)


def _text(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return ""
