"""The tools `glob` and `grep`."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from .places import resolve
from .reply import Failure, Reply

_NOTHING = "no matches"
_MOST_PATHS = 200
_MOST_VISITED = 50_000
_MOST_FOUND_BYTES = 100 * 1024
_LONGEST_LINE_BYTES = 2000
_GIVES_UP_S = 60


def glob(pattern: str, path: str | None, stores: list[str]) -> Reply:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if pattern.startswith("/") or ".." in parts:
        raise Failure("the pattern must be relative and have no '..'. Give a folder as path.")
    if parts[-1:] == ["**"]:
        parts.append("*")
    _give_up_later()
    times = {}
    for found in islice(_matches(resolve(path or ".", stores), parts), _MOST_VISITED):
        with suppress(OSError, Failure):  # a link that leads nowhere, or out
            if os.path.isdir(real := resolve(found, stores)) or not pattern.endswith("/"):
                times[found] = os.stat(real).st_mtime_ns
    newest = sorted(times, key=lambda each: -times[each])[:_MOST_PATHS]
    return Reply("\n".join(newest) or _NOTHING)


def _matches(folder: str, parts: list[str]) -> Iterator[str]:
    """A link to a folder is entered only where the pattern spells its name out."""
    if not parts:
        return
    part, rest = parts[0], parts[1:]
    if rest and not re.search(r"[*?[]", part):
        yield from _matches(os.path.join(folder, part), rest)
        return
    if part == "**":
        yield from _matches(folder, rest)
    for entry in _entries(folder):
        if part != "**" and not fnmatchcase(entry.name, part):
            continue
        if not rest:
            yield entry.path
        elif entry.is_dir(follow_symlinks=False):
            yield from _matches(entry.path, parts if part == "**" else rest)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def grep(pattern: str, path: str | None, stores: list[str]) -> Reply:
    os.stat(start := resolve(path or ".", stores))
    _give_up_later()
    lines, room = [], _MOST_FOUND_BYTES
    for line in (_by_ripgrep if shutil.which("rg") else _by_python)(pattern, start):
        if (room := room - len(line.encode(errors="replace")) - 1) < 0:
            lines.append(f"[output truncated at {_MOST_FOUND_BYTES} bytes]")
            break
        lines.append(line)
    return Reply("\n".join(lines) or _NOTHING)


def _by_ripgrep(pattern: str, start: str) -> Iterator[str]:
    command = ["rg", "--no-config", "--no-heading", "-Hn", "-e", pattern, "--", start]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.stdout
    try:
        data = process.stdout.read(_MOST_FOUND_BYTES + 1)
        text = data.decode(errors="replace").removesuffix("\n")
        if len(data) <= _MOST_FOUND_BYTES and process.wait() > 1:
            raise Failure(text)
    finally:
        process.kill()
    return iter(text.split("\n"))


def _by_python(pattern: str, start: str) -> Iterator[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise Failure(f"invalid regex: {error}") from None
    for path in [start] if os.path.isfile(start) else islice(_files(start), _MOST_VISITED):
        with suppress(OSError), open(path, "rb") as file:
            if b"\0" in file.peek(512)[:512]:
                continue
            number, is_whole = 1, True
            while piece := file.readline(_LONGEST_LINE_BYTES + 1):
                if is_whole and len(piece) <= _LONGEST_LINE_BYTES:
                    line = piece.decode(errors="replace").rstrip("\r\n")
                    if expression.search(line):
                        yield f"{path}:{number}:{line}"
                is_whole = piece.endswith(b"\n")
                number += is_whole


def _files(folder: str) -> Iterator[str]:
    for entry in _entries(folder):
        if entry.is_file(follow_symlinks=False):
            yield entry.path
        elif entry.is_dir(follow_symlinks=False) and entry.name not in (".git", "node_modules"):
            yield from _files(entry.path)


def _give_up_later() -> None:
    def give_up(*_: object) -> None:
        raise SystemExit(f"the search was given up after {_GIVES_UP_S} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_GIVES_UP_S)
