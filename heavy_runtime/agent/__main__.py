"""The agent's loop: one step for each frame from the host, until its stdin closes."""

import json
from typing import Any

from . import frames, host, layout
from .borrowing import borrow
from .directory import Directory
from .disk_gauge import DiskGauge
from .launch import Launcher
from .manifest import States, read_manifest, send_manifest
from .program import Program, StartScriptFailed
from .survey import Survey, total_bytes
from .tunnels import Tunnels
from .value import send_value


class Agent:
    _survey: Survey  # once the program has ended

    def __init__(self) -> None:
        self._launcher = Launcher()
        self._directory = Directory()
        self._tunnels = Tunnels(layout.PROXY_PORT)
        self._manifest: list[bytes] = []
        self._own_files: set[bytes] = set()
        self._stdin = b""
        self._write_bytes = 0

    def serve(self) -> None:
        while True:
            kind, payload = host.receive()
            if kind == frames.ENTRY:
                self._directory.receive(payload)
            elif kind == frames.REMOVED:
                self._directory.remove(payload)
            elif kind == frames.OWN_FILE:
                self._own_files.add(payload)
            elif kind == frames.HELLO:
                host.send(frames.HELLO)
            elif kind == frames.MANIFEST:
                self._manifest.append(payload)
            elif kind == frames.RESTORE:
                self._restore(json.loads(payload))
            elif kind == frames.BORROW:
                borrow(self._take_manifest()[1], {root.encode() for root in json.loads(payload)})
                host.send(frames.DONE)
            elif kind == frames.SEAL:
                self._directory.settle()
                send_manifest(self._directory.files, self._directory.cached)
                host.send(frames.DONE)
            elif kind == frames.SOURCE:
                name, _, source = payload.partition(b"\0")
                with open(f"{layout.SOURCES}/{name.decode()}", "wb") as file:
                    file.write(source)
            elif kind == frames.STDIN:
                self._stdin = payload
            elif kind == frames.RUN:
                self._run(json.loads(payload))
            elif kind == frames.COLLECT:
                self._survey.send_changes(self._write_bytes)
                host.send(frames.COLLECTED)
            # A STOP or a tunnel's frame that arrives here crossed with the program's own end.

    def _take_manifest(self) -> tuple[States, States]:
        manifest, self._manifest = b"".join(self._manifest), []
        return read_manifest(manifest)

    def _restore(self, order: dict[str, Any]) -> None:
        files, cached = self._take_manifest()
        for path in self._directory.restore(
            files if order["trusts_files"] else {},
            cached,
            {root.encode() for root in order["cached"]},
            order["takes_cache_as_is"],
        ):
            host.send(frames.DOUBTFUL, path)
        host.send(frames.DONE)

    def _run(self, command: dict[str, Any]) -> None:
        directory = self._directory
        self._write_bytes = command["write_bytes"]
        directory.hand_over()
        bytes_before = total_bytes(directory.files) + total_bytes(directory.cached)
        program = Program(self._launcher, self._tunnels, DiskGauge(bytes_before))
        try:
            program.start(command)
        except StartScriptFailed as failure:
            host.send(frames.START_FAILED, str(failure).encode(errors="replace"))
        except (OSError, ValueError) as error:
            host.send(frames.REFUSED, str(error).encode(errors="replace")[:1000])
        else:
            self._see_through(program, command, bytes_before)

    def _see_through(self, program: Program, command: dict[str, Any], bytes_before: int) -> None:
        directory = self._directory
        host.send(frames.STARTED)
        ending = program.watch(self._stdin, command["cpu_ms"])
        self._survey = survey = Survey(
            directory.files, self._own_files, command["cached"], command["ignored"]
        )
        ending["total_bytes"] = survey.total_bytes
        ending["grown_bytes"] = ending["total_bytes"] - bytes_before
        ending["changed_cache"] = survey.cached != directory.cached
        survey.send_uncommitted()
        if command["calls_handler"]:
            send_value()
        host.send(frames.ENDED, json.dumps(ending).encode())


if __name__ == "__main__":
    Agent().serve()
