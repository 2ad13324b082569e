"""How a connection and its server know each other, from the variables of NATS's own tools."""

import os
import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult

import nats.errors

from twolane._errors import ServiceError

_CREDS = re.compile(
    rb"BEGIN NATS USER JWT-+\n[\w.-]+\n.*BEGIN USER NKEY SEED-+\nSU[A-Z2-7]{56}\n", re.DOTALL
)


def proofs_for(server: SplitResult) -> dict[str, Any]:
    """As options of nats-py's `connect`."""
    proofs: dict[str, Any] = {}
    if not server.username and (credentials := _file("NATS_CREDS")):
        # nats-py would search any other file for ever.
        if not _CREDS.search(Path(credentials).read_bytes()):
            message = f"NATS_CREDS names {credentials}, which lacks a user's JWT or its seed."
            raise ServiceError("no_service", message)
        proofs["user_credentials"] = credentials
    if server.scheme == "tls":
        try:
            proofs["tls"] = context = ssl.create_default_context(cafile=_file("NATS_CA"))
            if certificate := _file("NATS_CERT"):
                context.load_cert_chain(certificate, _file("NATS_KEY"))
        except ssl.SSLError as error:
            message = f"NATS_CA, NATS_CERT and NATS_KEY must name PEM files that fit: {error}."
            raise ServiceError("no_service", message) from None
    return proofs


def advice_for(cause: BaseException, server: SplitResult) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            "Use a tls:// URL with a name that the server's certificate has, "
            "and name the authority that signed it in NATS_CA."
        )
    if isinstance(cause, nats.errors.SecureConnWantedError):
        return "The URL asks for TLS, which that server does not offer."
    cut_off = ssl.SSLError | ConnectionResetError | nats.errors.StaleConnectionError
    if server.scheme == "tls" and isinstance(cause, cut_off):
        return "If the server asks for a client's certificate, check NATS_CERT and NATS_KEY."
    return "Check the URL and its credential, or start the service with `twolane up`."


def _file(variable: str) -> str | None:
    file = os.environ.get(variable)
    if file and not (os.path.isfile(file) and os.access(file, os.R_OK)):
        raise ServiceError("no_service", f"{variable} names {file}, which cannot be read.")
    return file or None
