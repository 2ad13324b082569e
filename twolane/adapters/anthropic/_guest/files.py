"""The tools `read`, `write` and `edit`."""

from __future__ import annotations

import base64
import os
import stat
from contextlib import suppress
from typing import BinaryIO

from .places import LONG_OUTPUTS, is_within, resolve
from .reply import Failure, Reply

_MOST_READ_BYTES = 110_000
_MOST_EDIT_BYTES = 256 * 1024
_MOST_IMAGE_BYTES = (5 << 20) // 4 * 3  # the API's limit is on its base64
_MOST_PDF_BYTES = 20 << 20
_MEDIA_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_MEDIA_STARTS = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": "application/pdf",
}


def read(file_path: str, view_range: list[int] | None, stores: list[str]) -> Reply:
    real = resolve(file_path, stores)
    if view_range and len(view_range) != 2:
        raise Failure("view_range takes two numbers, the first line and the last")
    size = _size_of_regular(real, file_path)
    with open(real, "rb") as file:
        if real.lower().endswith(_MEDIA_ENDINGS) and (media_type := _media_type(file)):
            most = _MOST_PDF_BYTES if media_type == "application/pdf" else _MOST_IMAGE_BYTES
            if view_range:
                raise Failure("an image or a PDF has no lines, so leave view_range out")
            if size > most:
                raise Failure(f"{file_path} has {size} bytes, and the limit for its kind is {most}")
            return Reply(base64.b64encode(file.read()).decode(), media_type=media_type)
        if not view_range and size > _MOST_READ_BYTES:
            raise Failure(
                f"{file_path} has {size} bytes, and the limit is {_MOST_READ_BYTES}. "
                "Ask for some of its lines, as with view_range: [1, 500]."
            )
        first, last = view_range or (1, 0)
        return Reply(_text_of(_lines(file, first, last), file_path), path=real)


def write(
    file_path: str, content: str, stores: list[str], read_only: list[str], unseen: list[str]
) -> Reply:
    real = _writable(file_path, stores, read_only)
    if real in unseen:
        raise Failure(
            f"{file_path} is not written, as another session has changed it. "
            "Read it with the read tool, and then write it."
        )
    _replace(real, file_path, data := content.encode())
    return Reply(f"wrote {len(data)} bytes to {file_path}", path=real)


def edit(
    file_path: str,
    old_string: str,
    new_string: str,
    replace_all: bool,
    stores: list[str],
    read_only: list[str],
) -> Reply:
    real = _writable(file_path, stores, read_only)
    if not old_string:
        raise Failure("old_string is empty. To fill a file, use write.")
    if (size := _size_of_regular(real, file_path)) > _MOST_EDIT_BYTES:
        raise Failure(f"{file_path} is over this tool's limit of {_MOST_EDIT_BYTES} bytes")
    with open(real, "rb") as file:
        text = _text_of(file.read(), file_path)
    if not (count := text.count(old_string)):
        raise Failure(f"old_string not found in {file_path}")
    if count > 1 and not replace_all:
        raise Failure(f"old_string appears {count} times in {file_path} (must be unique)")
    growth = len(new_string.encode()) - len(old_string.encode())
    if count > 1 and size + count * growth > _MOST_EDIT_BYTES:
        raise Failure(f"{count} replacements would take {file_path} past {_MOST_EDIT_BYTES} bytes")
    _replace(real, file_path, text.replace(old_string, new_string).encode())
    return Reply(f"edited {file_path} ({count} replacement(s))", path=real)


def _writable(path: str, stores: list[str], read_only: list[str]) -> str:
    if is_within(real := resolve(path, stores), [*read_only, LONG_OUTPUTS]):
        raise Failure(f"{path} is in a read-only folder")
    return real


def _size_of_regular(real: str, shown: str) -> int:
    """Opening a FIFO would wait for ever."""
    if not stat.S_ISREG((info := os.stat(real)).st_mode):
        kind = "a directory" if stat.S_ISDIR(info.st_mode) else "not a regular file"
        raise Failure(f"{shown} is {kind}")
    return info.st_size


def _replace(real: str, shown: str, data: bytes) -> None:
    with suppress(FileNotFoundError):
        _size_of_regular(real, shown)
    os.makedirs(os.path.dirname(real), exist_ok=True)
    with open(real, "wb") as file:
        file.write(data)


def _media_type(file: BinaryIO) -> str | None:
    """By its bytes, since the API refuses a block whose type is wrong."""
    head = file.read(12)
    file.seek(0)
    if head[:4] + head[8:] == b"RIFFWEBP":
        return "image/webp"
    return next((kind for start, kind in _MEDIA_STARTS.items() if head.startswith(start)), None)


def _lines(file: BinaryIO, first: int, last: int) -> bytes:
    """Without the newline after `last`. Never holds much more than the limit."""
    chosen, number = bytearray(), 1
    while (last <= 0 or number <= last) and (piece := file.readline(1 << 16)):
        if number >= first:
            chosen += piece.removesuffix(b"\n") if number == last else piece
        if len(chosen) > _MOST_READ_BYTES:
            advice = "Use bash for so long a line." if number == first else "Ask for fewer."
            raise Failure(f"those lines are over the limit of {_MOST_READ_BYTES} bytes. {advice}")
        number += piece.endswith(b"\n")
    return bytes(chosen)


def _text_of(data: bytes, shown: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Failure(f"{shown} is not UTF-8 text") from None
