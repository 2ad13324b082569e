"""Measures the working directory while the program runs, as the engine's figure leaves it out."""

import os
import time
from collections.abc import Iterator

from . import frames, host, layout

_SLICE_S = 0.015  # for which output may be held up
_LEAST_REST_S = 0.2
_MOST_REST_S = 2.0


class DiskGauge:
    def __init__(self, bytes_before: int) -> None:
        self._bytes_before = bytes_before
        self._steps = self._measure_for_ever()
        self._rest_until = time.monotonic() + _LEAST_REST_S

    def advance(self) -> None:
        deadline = time.monotonic() + _SLICE_S
        while self._rest_until <= time.monotonic() < deadline:
            next(self._steps)

    def _measure_for_ever(self) -> Iterator[None]:
        free_blocks = None
        while True:
            began = time.monotonic()
            if free_blocks != (free_blocks := os.statvfs(layout.WORKSPACE).f_bfree):
                yield from self._measure()
            rest_s = min(max(_LEAST_REST_S, 2 * (time.monotonic() - began)), _MOST_REST_S)
            self._rest_until = time.monotonic() + rest_s
            yield

    def _measure(self) -> Iterator[None]:
        total, saw_all = 0, True
        unvisited = [layout.WORKSPACE]
        while unvisited:
            try:
                with os.scandir(unvisited.pop()) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            unvisited.append(entry.path)
                        else:
                            total += _size(entry)
                        yield
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # closed to us, or too deep
                saw_all = False
        host.send(frames.MEASURED, frames.MEASUREMENT.pack(self._bytes_before, total, saw_all))


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return min(entry.stat(follow_symlinks=False).st_size, 1 << 44)
    except FileNotFoundError:
        return 0
