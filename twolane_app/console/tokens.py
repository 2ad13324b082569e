"""Signed tokens. Nothing is stored, so any gateway takes them, and they end with the key."""

import hmac
import time
from typing import Literal, TypeAlias

Use: TypeAlias = Literal["link", "session"]

# A link gets into logs and a terminal's history, so it is short-lived.
_LASTS_S: dict[Use, int] = {"link": 3600, "session": 7 * 86400}


def sign_in_link(http_url: str, name: str, password: str) -> str:
    """The token is in the fragment, which a browser sends to nobody."""
    return f"{http_url}/console/#sign-in={new_token(name, password, 'link')}"


def new_token(name: str, password: str, use: Use) -> str:
    return _signed(name, password, use, str(int(time.time()) + _LASTS_S[use]))


def name_in(token: str) -> str:
    return token.partition(".")[0]


def is_valid(token: str, password: str, use: Use) -> bool:
    name, _, rest = token.partition(".")
    expiry = rest.partition(".")[0]
    genuine = _signed(name, password, use, expiry)
    return hmac.compare_digest(token.encode(), genuine.encode()) and time.time() < int(expiry)


def _signed(name: str, password: str, use: Use, expiry: str) -> str:
    proof = hmac.digest(password.encode(), f"console:{use}:{name}:{expiry}".encode(), "sha256")
    return f"{name}.{expiry}.{proof.hex()}"
