"""A network and disks that exist only for one run."""

import os
import subprocess
import sys
from pathlib import Path

_INSIDE = "TWOLANE_FAULTS_INSIDE"
_SUBNET = "10.77.0"


def enter_own_namespaces():
    """Starts this program again. However it then ends, its processes, links and mounts go too."""
    if os.environ.get(_INSIDE):
        return
    unshare = ["unshare", "--net", "--mount", "--propagation=slave", "--pid", "--mount-proc"]
    unshare += ["--kill-child"] + (["--map-root-user"] if os.getuid() else [])
    reaper = ["sh", "-c", '"$@"; exit $?', "sh"]  # as process 1, it collects the orphans
    os.execvpe("unshare", [*unshare, *reaper, *sys.orig_argv], os.environ | {_INSIDE: "1"})


def mount_disk(folder, megabytes):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "disk", folder], check=True)
    return folder


def unmount_disk(folder):
    subprocess.run(["umount", "--lazy", folder], check=True)


class Network:
    """Machines on one switch, with the harness. A partition moves some to a second switch."""

    def __init__(self):
        assert os.environ.get(_INSIDE), "this must not change the machine's own network"
        mount_disk(Path("/run/netns"), 1)
        # An engine of our own has to start its own containerd, which sees the same mounts.
        if Path("/run/containerd").exists():
            mount_disk(Path("/run/containerd"), 64)
        self._count = 1
        _ip("link set lo up")
        _ip("link add main address 02:00:00:00:00:01 up type bridge")
        _ip("link add apart up type bridge")
        _ip(f"address add {_SUBNET}.1/24 dev main")

    def add(self, name):
        """Returns the new machine's address."""
        self._count += 1
        address = f"{_SUBNET}.{self._count}"
        _ip(f"netns add {name}")
        _ip(f"link add {name} up master main type veth peer name eth0 netns {name}")
        _ip(f"-netns {name} address add {address}/24 dev eth0")
        _ip(f"-netns {name} link set eth0 up")
        _ip(f"-netns {name} link set lo up")
        return address

    def command_on(self, name, *command):
        return ["nsenter", f"--net=/run/netns/{name}", *command]

    def cut_off(self, *names):
        """They still reach each other. Packets across the cut vanish, and no connection closes."""
        for name in names:
            _ip(f"link set {name} master apart")

    def join(self, *names):
        for name in names:
            _ip(f"link set {name} master main")


def _ip(command):
    subprocess.run(["ip", *command.split()], check=True)
