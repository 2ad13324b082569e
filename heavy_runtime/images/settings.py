"""The `[images]` table of twolane.toml."""

from typing import Annotated

from msgspec import Meta, Struct


class ImageSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    keep_days: Annotated[float, Meta(gt=0)] = 14
    builds_at_once: Annotated[int, Meta(ge=1)] = 2
    build_timeout_s: Annotated[float, Meta(gt=0, le=86_400)] = 900
    build_memory_mb: Annotated[int, Meta(ge=64)] = 2048
