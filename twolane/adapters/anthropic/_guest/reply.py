"""What a request comes to."""

from __future__ import annotations

from typing import Any


class Failure(Exception):
    """The message is for the agent."""


class Reply:
    def __init__(self, text: str = "", **facts: Any) -> None:
        self.text = text
        self.facts = facts
