"""What a build borrows from this host to reach the package registries."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from twolane import ServiceError

# Each tool has its own way to be told of a CA bundle.
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_PIP = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT")
_NPM = re.compile(r"npm_config_(registry|strict_ssl|@.+:registry|//.+)", re.IGNORECASE)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_URL_CREDENTIAL = re.compile(r"://([^/\s]+)@")


def certificates() -> bytes:
    """Those in the file that `SSL_CERT_FILE` names, without any private key beside them."""
    if not (path := os.environ.get("SSL_CERT_FILE")):
        return b""
    try:
        return b"".join(each + b"\n" for each in _CERTIFICATE.findall(Path(path).read_bytes()))
    except OSError as error:
        raise ServiceError(
            "image_build_failed",
            f"SSL_CERT_FILE names {path}, which cannot be read: {error.strerror}. "
            "Correct or unset it.",
        ) from error


def proxy_variables() -> dict[str, str]:
    return {
        name: value
        for name in _PROXIES
        if (value := os.environ.get(name) or os.environ.get(name.upper()))
    }


def registry_variables() -> dict[str, str]:
    """They may hold credentials."""
    indexes = {name: os.environ[name] for name in os.environ if name in _PIP or _NPM.match(name)}
    return proxy_variables() | indexes


def without_credentials(text: str, variables: dict[str, str]) -> str:
    credentials = {value for name, value in variables.items() if "//" in name}
    for value in variables.values():
        for user_and_password in _URL_CREDENTIAL.findall(value):
            user, _, password = user_and_password.partition(":")
            credentials |= {password or user, unquote(password or user)}
    for credential in sorted(filter(None, credentials), key=len, reverse=True):
        text = text.replace(credential, "***")
    return text
