"""Saying which extra is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of what that extra installs."""
    try:
        yield
    except ImportError as error:
        message = f"This needs twolane's `{extra}` extra: pip install 'twolane[{extra}]' ({error})."
        raise ImportError(message, name=error.name) from error
