"""The texts that were too long for a reply, kept so that a model can page through them."""

import secrets

from cachetools import LRUCache

from twolane import RequestError
from twolane.adapters._reply import MOST_CHARACTERS

_MOST_KEPT_CHARACTERS = 160 << 20  # both streams of the longest output


class Overflow:
    def __init__(self) -> None:
        self._texts: LRUCache[str, str] = LRUCache(_MOST_KEPT_CHARACTERS, getsizeof=len)

    def keep(self, text: str, offset: int) -> str:
        """Returns how to read on from that offset."""
        if len(text) > _MOST_KEPT_CHARACTERS:
            return "It is too long to keep, so ask for less."
        # Not a count, or an id from before a restart would name another text.
        self._texts[text_id := f"t{secrets.token_hex(4)}"] = text
        return _call(text_id, offset)

    def page(self, text_id: str, offset: int) -> str:
        if (text := self._texts.get(text_id)) is None:
            message = f"No text {text_id[:40]!r} is kept. Repeat the call that gave it."
            raise RequestError("unknown_text", message)
        if offset >= len(text):
            raise RequestError("invalid_option", f"It has only {len(text):,} characters.")
        end = offset + MOST_CHARACTERS
        if end >= len(text):
            return text[offset:]
        return f"{text[offset:end]}\n[{len(text) - end:,} characters follow. {_call(text_id, end)}]"


def _call(text_id: str, offset: int) -> str:
    return f'Call read_more(id="{text_id}", offset={offset}) for them.'
