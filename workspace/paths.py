"""Paths in a workspace: relative, with `/` between parts, and "" for the root."""

from collections.abc import Container, Iterator
from itertools import takewhile

from twolane import RequestError

MOUNT = "/workspace"
MAX_PATH_BYTES = 4000
MAX_NAME_BYTES = 255


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def ancestors_of(path: str) -> Iterator[str]:
    """Nearest first, without the root."""
    while path := parent_of(path):
        yield path


def new_ancestors_of(path: str, known: Container[str]) -> Iterator[str]:
    """Up to the first that is known, so that many paths in one deep directory cost one walk."""
    return takewhile(lambda each: each not in known, ancestors_of(path))


def clean_path(typed: str) -> str:
    """The one spelling of a path as a user typed it, such as `./a//b` or `/workspace/a/b`."""
    relative = (
        typed.removeprefix(MOUNT).lstrip("/") if f"{typed}/".startswith(f"{MOUNT}/") else typed
    )
    parts = [part for part in relative.split("/") if part not in ("", ".")]
    if relative.startswith("/") or ".." in parts:
        raise _refusal(typed, "leaves the workspace. Give a relative path without `..`")
    path = "/".join(parts)
    try:
        encoded = path.encode()
    except UnicodeEncodeError:
        raise _refusal(typed, "is not valid UTF-8") from None
    if b"\0" in encoded:
        raise _refusal(typed, "holds a NUL character")
    if len(encoded) > MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > MAX_NAME_BYTES:
        raise _refusal(
            typed, f"is too long: at most {MAX_PATH_BYTES} bytes, and {MAX_NAME_BYTES} to a name"
        )
    return path


def _refusal(typed: str, fault: str) -> RequestError:
    return RequestError("invalid_path", f"The path {typed[:200]!r} {fault}.")
