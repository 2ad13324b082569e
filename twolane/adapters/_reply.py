"""What a tool hands to a model: text that fits its context, and images that its API takes."""

import base64
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

MOST_CHARACTERS = 16_000
MOST_IMAGES = 4
MOST_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the least that the large providers allow
_MOST_PIXELS_A_SIDE = 8000
_MOST_NAMED = 20

# Takes a whole text and the offset at which its gap starts, and says how to get the gap.
WayToRest: TypeAlias = Callable[[str, int], str]

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n.{4}IHDR.{8}", re.DOTALL),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}


class Image(Struct, frozen=True):
    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def is_too_large(self) -> bool:
        sides = struct.unpack_from(">II", self.data, 16) if self.media_type == "image/png" else [0]
        return len(self.data) > MOST_IMAGE_BYTES or max(sides) > _MOST_PIXELS_A_SIDE


class Reply(Struct, frozen=True):
    text: str
    images: list[Image] = []
    failed: bool = False


def image_in(data: bytes) -> Image | None:
    """By content, since a provider refuses the whole conversation over one mislabelled image."""
    return next((Image(kind, data) for kind, it in _SIGNATURES.items() if it.match(data)), None)


def too_large(name: str) -> str:
    return (
        f"{name} is too large to show. Scale it to at most {MOST_IMAGE_BYTES:,} bytes "
        f"and {_MOST_PIXELS_A_SIDE} pixels a side."
    )


def shortened(text: str, way_to_rest: WayToRest, most: int = MOST_CHARACTERS) -> str:
    """Its head and tail, cut between lines where those are short enough."""
    if len(text) <= most:
        return text
    half = most // 2
    head_end = text.rfind("\n", half // 2, half) + 1 or half
    tail_start = text.find("\n", len(text) - half, len(text) - half // 2) + 1 or len(text) - half
    gap = f"[{tail_start - head_end:,} characters left out. {way_to_rest(text, head_end)}]"
    return "\n".join([text[:head_end].removesuffix("\n"), gap, text[tail_start:]])


def sections(texts: Mapping[str, str], way_to_rest: WayToRest) -> list[str]:
    """Each under its name. They share the room, and a short one leaves its part to the others."""
    names = [name for name in texts if texts[name]]
    room, fitted = MOST_CHARACTERS, {}
    for done, name in enumerate(sorted(names, key=lambda name: len(texts[name]))):
        share = room // (len(names) - done)
        fitted[name] = shortened(texts[name], way_to_rest, share).removesuffix("\n")
        room -= min(share, len(texts[name]))
    return [f"--- {name}\n{fitted[name]}" for name in names]


def on_one_line(name: str) -> str:
    return name if name.isprintable() else repr(name)


def some_of(names: Sequence[str], total: int | None = None) -> str:
    shown = [on_one_line(name)[:200] for name in names[:_MOST_NAMED]]
    more = (len(names) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")
