"""Watching a program to its end, and its start script before it: input, output and usage."""

import os
import resource
import select
import signal
import time
from typing import Any

from . import frames, host, layout, start_script
from .cgroup import Cgroup
from .disk_gauge import DiskGauge
from .launch import Launcher, kill_all_others
from .tunnels import Tunnels

_SAMPLE_S = 0.05
_KEPT_SCRIPT_BYTES = 4000
_KEPT_SCRIPT_LINES = 15


class StartScriptFailed(Exception):
    """The message is its exit code, if it has one, a line break, and its last lines."""


class Program:
    def __init__(self, launcher: Launcher, tunnels: Tunnels, gauge: DiskGauge) -> None:
        self._launcher = launcher
        self._tunnels = tunnels
        self._gauge = gauge
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        self._outputs: dict[int, int | None] = {}  # the frame for each, or None for the script's
        self._feeding: list[int] = []
        self._script_said = b""
        self._cgroup = Cgroup()
        self._own_memory_bytes = self._cgroup.memory_bytes()
        self._sampled_memory_bytes = 0

    def start(self, command: dict[str, Any]) -> None:
        env, search_path = command["env"], None
        if command["has_start_script"]:
            exported = self._run_start_script(env)
            if exported.get("PATH") != env.get("PATH"):  # as when it activates a `.venv`
                search_path = exported.get("PATH")
            env = env | exported
        its_stdin, stdin = os.pipe()
        os.set_blocking(stdin, False)
        self._feeding.append(stdin)
        its_stdio = (its_stdin, self._output(frames.STDOUT), self._output(frames.STDERR))
        self._earlier_cpu_ms = self._others_cpu_ms()
        self._started = time.monotonic()
        try:
            self._pid = self._launcher.start(
                command["interpreters"],
                command["arguments"],
                env,
                command["directory"],
                its_stdio,
                search_path,
            )
        finally:
            for descriptor in its_stdio:
                os.close(descriptor)

    def _run_start_script(self, env: dict[str, str]) -> dict[str, str]:
        nothing, output = os.open(os.devnull, os.O_RDONLY), self._output(None)
        stdio = (nothing, output, output)
        self._pid = self._launcher.start(
            start_script.SHELLS, start_script.ARGUMENTS, env, layout.WORKSPACE, stdio
        )
        os.close(nothing)
        os.close(output)
        if (exit_code := self._relay(memoryview(b""), None)) == 0:
            return start_script.exported()
        self._end_all()
        lines = self._script_said.decode(errors="replace").splitlines()
        if len(self._script_said) == _KEPT_SCRIPT_BYTES:
            del lines[0]  # the end of a secret would escape its mask
        raise StartScriptFailed("\n".join([str(exit_code or ""), *lines[-_KEPT_SCRIPT_LINES:]]))

    def _output(self, kind: int | None) -> int:
        ours, theirs = os.pipe()
        self._outputs[ours] = kind
        return theirs

    def watch(self, stdin: bytes, cpu_limit_ms: float | None) -> dict[str, Any]:
        """Relay its streams until it ends or must be stopped, then end every other process."""
        exit_code = self._relay(memoryview(stdin), cpu_limit_ms)
        wall_ms = (time.monotonic() - self._started) * 1e3
        self._end_all()
        largest_process_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        return {
            "exit_code": exit_code,
            "wall_ms": wall_ms,
            "cpu_ms": self._cpu_ms(),
            "peak_memory_bytes": max(self._sampled_memory_bytes, largest_process_bytes),
            "killed_for_memory": self._cgroup.memory_kills() > 0,
            "lacked_processes": self._cgroup.refused_forks() > 0,
        }

    def _end_all(self) -> None:
        kill_all_others()
        while self._outputs:
            self._forward(next(iter(self._outputs)))

    def _relay(self, stdin: memoryview, cpu_limit_ms: float | None) -> int | None:
        next_sample = time.monotonic() + _SAMPLE_S
        while True:
            sources = [host.INPUT, self._child_ended, *self._outputs, *self._tunnels.to_read()]
            sinks = [*self._feeding, *self._tunnels.to_write()]
            wait_s = max(0, next_sample - time.monotonic())
            readable, writable, _ = select.select(sources, sinks, [], wait_s)
            self._tunnels.advance(readable, writable)
            for descriptor in self._outputs.keys() & readable:
                self._forward(descriptor)
            if self._child_ended in readable and (exit_code := self._reap()) is not None:
                return exit_code
            if host.INPUT in readable:
                kind, payload = host.receive()
                if kind == frames.STOP:
                    return None
                self._tunnels.take(kind, payload)
            if self._feeding and self._feeding[0] in writable and not (stdin := self._feed(stdin)):
                os.close(self._feeding.pop())
            if time.monotonic() >= next_sample:
                next_sample = time.monotonic() + _SAMPLE_S
                in_use = self._cgroup.memory_bytes() - self._own_memory_bytes
                self._sampled_memory_bytes = max(self._sampled_memory_bytes, in_use)
                if cpu_limit_ms is not None and self._cpu_ms() > cpu_limit_ms:
                    return None
                self._gauge.advance()

    def _feed(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._feeding[0], unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]

    def _forward(self, descriptor: int) -> None:
        if not (data := os.read(descriptor, frames.MAX_PAYLOAD_BYTES)):
            del self._outputs[descriptor]
            os.close(descriptor)
        elif kind := self._outputs[descriptor]:
            host.send(kind, data)
        else:
            self._script_said = (self._script_said + data)[-_KEPT_SCRIPT_BYTES:]

    def _reap(self) -> int | None:
        """Bury ended children, orphans too. Returns the program's exit code if it is among them."""
        os.read(self._child_ended, 4096)
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == self._pid:
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code  # a signal, as a shell reports it
            if not pid:
                return None

    def _cpu_ms(self) -> float:
        return max(0, self._others_cpu_ms() - self._earlier_cpu_ms)

    def _others_cpu_ms(self) -> float:
        if container_ms := self._cgroup.cpu_ms():
            return container_ms - time.process_time() * 1e3
        buried = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (buried.ru_utime + buried.ru_stime) * 1e3
