"""The variables that point E2B's SDKs at a service."""

import re
from urllib.parse import urlsplit

from twolane_app.http.credentials import API_KEY_PREFIX


def sdk_variables(http_url: str, password: str) -> dict[str, str]:
    return {
        "E2B_API_URL": http_url,
        "E2B_SANDBOX_URL": http_url,
        "E2B_API_KEY": API_KEY_PREFIX + password,
        "E2B_DOMAIN": sandbox_domain(urlsplit(http_url).netloc),
    }


def sandbox_domain(host: str) -> str:
    """Names can stand beneath `localhost`, though not beneath an address."""
    return re.sub(r"^(127\.0\.0\.1|\[::1\])(?=:|$)", "localhost", host)
