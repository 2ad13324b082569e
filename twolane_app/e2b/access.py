"""Which sandbox a request is for, and whether its credential opens that."""

import base64
import hashlib
import hmac
import re
import time
from typing import Literal, TypeAlias

from msgspec import Struct
from starlette.datastructures import Headers
from starlette.requests import Request

from twolane import RequestError
from twolane._sandbox import Sandbox
from twolane_app.http.bodies import query
from twolane_app.http.credentials import Caller, Credentials, is_same

TokenKind: TypeAlias = Literal["access", "traffic"]

ENVD_PORT, INTERPRETER_PORT = 49983, 49999
TOKEN_HEADERS: dict[TokenKind, str] = {
    "access": "X-Access-Token",
    "traffic": "E2B-Traffic-Access-Token",
}
_HOST_FORM = re.compile(r"([0-9]{1,5})-([0-9a-f]{20})\..+")
_SIGNATURE = re.compile(r"v1_[A-Za-z0-9+/]{43}")


class Target(Struct, frozen=True):
    sandbox_id: str
    port: str  # as it was written


class _Signed(Struct, frozen=True):
    signature: str
    path: str = ""
    username: str = ""
    signature_expiration: int | None = None


def target_of(headers: Headers) -> Target | None:
    if named := _HOST_FORM.fullmatch(headers.get("host", "")):
        return Target(named[2], named[1])
    if sandbox_id := headers.get("e2b-sandbox-id"):
        return Target(sandbox_id, headers.get("e2b-sandbox-port", str(ENVD_PORT)))
    return None


def token(caller: Caller, sandbox_id: str, kind: TokenKind) -> str:
    """Nothing is stored, so it outlives a pause and a restart, and ends with the caller's key."""
    proof = hmac.digest(caller.password.encode(), f"{kind}:{sandbox_id}".encode(), "sha256")
    return f"{caller.name}.{proof.hex()}"


class Access:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def caller(self, request: Request) -> Caller:
        if caller := self._credentials.with_api_key(request.headers.get("x-api-key", "")):
            return caller
        raise _refusal("The API key is missing or wrong. `twolane env` prints E2B_API_KEY.")

    def sandbox(self, request: Request, *kinds: TokenKind) -> Sandbox:
        """For a request with a token of one of these kinds."""
        if target := target_of(request.headers):
            for kind in kinds:
                given = request.headers.get(TOKEN_HEADERS[kind], "")
                caller = self._credentials.named(given.partition(".")[0])
                if caller and is_same(given, token(caller, target.sandbox_id, kind)):
                    return caller.client.sandboxes.get(target.sandbox_id)
        raise _refusal(f"This needs the sandbox's own token in {TOKEN_HEADERS[kinds[0]]}.")

    async def sandbox_for_file(self, request: Request, use: Literal["read", "write"]) -> Sandbox:
        """By a token or a signature. A signed URL need not say which sandbox it is for."""
        if "signature" not in request.query_params:
            return self.sandbox(request, "access")
        signed, target = query(request, _Signed), target_of(request.headers)
        if signed.signature_expiration is not None and signed.signature_expiration < time.time():
            raise _refusal("signature is already expired")
        for caller in (
            self._credentials.everyone() if _SIGNATURE.fullmatch(signed.signature) else ()
        ):
            sandboxes = caller.client.sandboxes
            ids = [target.sandbox_id] if target else [each.id for each in await sandboxes.list()]
            for each in ids:
                if is_same(
                    signed.signature, _signature(signed, use, token(caller, each, "access"))
                ):
                    return sandboxes.get(each)
        raise _refusal("The signature is wrong, or its sandbox has ended.")


def _signature(signed: _Signed, use: str, access_token: str) -> str:
    expiry = [] if signed.signature_expiration is None else [str(signed.signature_expiration)]
    text = ":".join([signed.path, use, signed.username, access_token, *expiry])
    return "v1_" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def _refusal(message: str) -> RequestError:
    return RequestError("unauthenticated", message)
