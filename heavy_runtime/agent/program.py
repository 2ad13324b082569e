"""Watching one program to its end: its input, its output and its usage."""

import os
import resource
import select
import signal
import time

from . import frames, host
from .cgroup import Cgroup
from .launch import Launcher, kill_all_others
from .tunnels import Tunnels

_SAMPLE_S = 0.05


class Program:
    def __init__(
        self,
        launcher: Launcher,
        tunnels: Tunnels,
        interpreters: list[str],
        arguments: list[str],
        env: dict[str, str],
        directory: str,
    ) -> None:
        self._tunnels = tunnels
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        its_stdin, self._stdin = os.pipe()
        (stdout, its_stdout), (stderr, its_stderr) = os.pipe(), os.pipe()
        self._outputs = {stdout: frames.STDOUT, stderr: frames.STDERR}
        os.set_blocking(self._stdin, False)

        self._cgroup = Cgroup()
        self._own_memory_bytes = self._cgroup.memory_bytes()
        self._sampled_memory_bytes = 0
        self._earlier_cpu_ms = self._others_cpu_ms()
        self._started = time.monotonic()
        its_stdio = (its_stdin, its_stdout, its_stderr)
        try:
            self._pid = launcher.start(interpreters, arguments, env, directory, its_stdio)
        finally:
            for descriptor in its_stdio:
                os.close(descriptor)

    def watch(self, stdin: bytes, cpu_limit_ms: float | None) -> dict[str, float | bool | None]:
        """Relay its streams until it ends or must be stopped, then end every other process."""
        exit_code = self._relay(memoryview(stdin), cpu_limit_ms)
        wall_ms = (time.monotonic() - self._started) * 1e3
        kill_all_others()
        while self._outputs:
            self._forward(next(iter(self._outputs)))
        largest_process_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        return {
            "exit_code": exit_code,
            "wall_ms": wall_ms,
            "cpu_ms": self._cpu_ms(),
            "peak_memory_bytes": max(self._sampled_memory_bytes, largest_process_bytes),
            "killed_for_memory": self._cgroup.memory_kills() > 0,
        }

    def _relay(self, stdin: memoryview, cpu_limit_ms: float | None) -> int | None:
        feeding = [self._stdin]
        next_sample = self._started + _SAMPLE_S
        while True:
            sources = [host.INPUT, self._child_ended, *self._outputs, *self._tunnels.to_read()]
            sinks = [*feeding, *self._tunnels.to_write()]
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
            if feeding and self._stdin in writable and not (stdin := self._feed(stdin)):
                os.close(feeding.pop())
            if time.monotonic() >= next_sample:
                next_sample = time.monotonic() + _SAMPLE_S
                in_use = self._cgroup.memory_bytes() - self._own_memory_bytes
                self._sampled_memory_bytes = max(self._sampled_memory_bytes, in_use)
                if cpu_limit_ms is not None and self._cpu_ms() > cpu_limit_ms:
                    return None

    def _feed(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._stdin, unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]

    def _forward(self, descriptor: int) -> None:
        if data := os.read(descriptor, frames.MAX_PAYLOAD_BYTES):
            host.send(self._outputs[descriptor], data)
        else:
            del self._outputs[descriptor]
            os.close(descriptor)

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
