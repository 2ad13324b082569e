"""The agent's loop: one step for each frame from the host, until its stdin closes."""

import json

from . import frames, host, layout
from .directory import Directory
from .launch import Launcher
from .program import Program
from .tunnels import Tunnels
from .value import send_value


class Agent:
    def __init__(self) -> None:
        self._launcher = Launcher()
        self._directory = Directory()
        self._tunnels = Tunnels(layout.PROXY_PORT)
        self._stdin = b""
        self._write_bytes = 0

    def serve(self) -> None:
        host.send(frames.HELLO)
        while True:
            kind, payload = host.receive()
            if kind == frames.ENTRY:
                self._directory.receive(payload)
            elif kind == frames.SOURCE:
                name, _, source = payload.partition(b"\0")
                with open(f"{layout.SOURCES}/{name.decode()}", "wb") as file:
                    file.write(source)
            elif kind == frames.STDIN:
                self._stdin = payload
            elif kind == frames.RUN:
                self._run(payload)
            elif kind == frames.COLLECT:
                self._directory.send_changes(self._write_bytes)
                host.send(frames.COLLECTED)
            # A STOP or a tunnel's frame that arrives here crossed with the program's own end.

    def _run(self, payload: bytes) -> None:
        command = json.loads(payload)
        self._write_bytes = command["write_bytes"]
        self._directory.hand_over()
        try:
            program = Program(
                self._launcher,
                self._tunnels,
                command["interpreters"],
                command["arguments"],
                command["env"],
                command["directory"],
            )
        except (OSError, ValueError) as error:
            host.send(frames.REFUSED, str(error).encode(errors="replace")[:1000])
            return
        host.send(frames.STARTED)
        ending = program.watch(self._stdin, command["cpu_ms"])
        ending["grown_bytes"] = self._directory.scan()
        if command["calls_handler"]:
            send_value()
        host.send(frames.ENDED, json.dumps(ending).encode())


if __name__ == "__main__":
    Agent().serve()
