"""Writes a workspace's history as a git repository, through `git fast-import`."""

import json
import re
import shutil
import subprocess
from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path

import anyio

from twolane._errors import RequestError, ServiceError
from twolane._history import LogEntry
from twolane._messages import StoredFile
from twolane._remote import Remote

# Every spelling that some file system takes for `.git`, all of which `git fsck` refuses.
_GITS_OWN = re.compile(r"(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


async def export_git(remote: Remote, folder: Path) -> int:
    if folder.exists() and any(folder.iterdir()):
        raise RequestError("not_empty", f"{folder} is not empty. Export to a new folder.")
    if not shutil.which("git"):
        raise ServiceError("no_git", "Exporting needs git. Install it.")
    oldest = (await remote.log_page(limit=0)).oldest
    commits = (await remote.log(None))[::-1]
    if not commits and not oldest:
        raise RequestError("unknown_workspace", f"{remote.name} has no commits.")
    await _git("init", "--quiet", "--initial-branch=main", "--", folder)
    command = ["git", "-C", str(folder), "fast-import", "--quiet", "--done"]
    async with await anyio.open_process(command, stdout=subprocess.DEVNULL, stderr=None) as git:
        assert git.stdin
        async for piece in _history(remote, oldest, commits):
            await git.stdin.send(piece)
        await git.stdin.send(b"done\n")
        if await git.wait():
            raise ServiceError("git_failed", "git refused the history. See its message above.")
    await _git("-C", folder, "reset", "--quiet", "--hard")
    return len(commits) + bool(oldest)


async def _git(*arguments: str | Path) -> None:
    ran = await anyio.run_process(["git", *arguments], check=False)
    if ran.returncode:
        raise ServiceError("git_failed", ran.stderr.decode(errors="replace").strip())


async def _history(remote: Remote, oldest: int, commits: list[LogEntry]) -> AsyncIterator[bytes]:
    if oldest:
        yield _heading("twolane", 0, f"Version {oldest}, before which the history was dropped\n")
        async for path, file in remote.walk(await remote.listing("", oldest)):
            async for piece in _written(remote, path, file):
                yield piece
    for commit in commits:
        time_s = int(datetime.fromisoformat(commit.time).timestamp())
        yield _heading(commit.principal, time_s, _message(commit))
        changes = [each async for each in remote.changes(commit.version - 1, commit.version)]
        for change in changes:  # first, as a file may take a directory's place
            if change.before and change.before.kind != "directory":
                yield b"D %b\n" % _quoted(change.path)
        for change in changes:
            async for piece in _written(remote, change.path, change.after):
                yield piece


def _heading(author: str, time_s: int, message: str) -> bytes:
    who = f"{author} <{author}@twolane.invalid> {time_s} +0000"
    text = message.encode()
    return b"commit refs/heads/main\ncommitter %b\ndata %d\n%b\n" % (who.encode(), len(text), text)


def _message(commit: LogEntry) -> str:
    subject = f"Job {commit.job}" if commit.job else (commit.action or "write").capitalize()
    trailers = {
        "Version": commit.version,
        "Lane": commit.lane,
        "Labels": commit.labels and json.dumps(commit.labels),
    }
    return f"{subject}\n\n" + "".join(
        f"{name}: {value}\n" for name, value in trailers.items() if value
    )


async def _written(remote: Remote, path: str, file: StoredFile | None) -> AsyncIterator[bytes]:
    if file is None or file.kind == "directory" or _GITS_OWN.search(_INVISIBLE.sub("", path)):
        return
    mode = b"120000" if file.kind == "symlink" else b"100755" if file.executable else b"100644"
    yield b"M %b inline %b\ndata %d\n" % (mode, _quoted(path), file.content.size)
    async for chunk in remote.channel.download(file.content):
        yield chunk
    yield b"\n"


def _quoted(path: str) -> bytes:
    return b'"%b"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], path.encode())
