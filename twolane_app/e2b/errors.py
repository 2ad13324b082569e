"""Our errors, as E2B's clients expect them."""

from starlette.responses import Response

from twolane import RequestError, TwolaneError
from twolane_app.http.bodies import json_reply

NOT_RUNNING = ("unknown_sandbox", "sandbox_paused", "sandbox_lost")
NO_RETRY = {"Should-Retry": "false"}
_KINDS = {  # the HTTP status, and the code of the Connect protocol
    "unauthenticated": (401, "unauthenticated"),
    "not_permitted": (403, "permission_denied"),
    "access_denied": (403, "permission_denied"),
    "path_exists": (409, "already_exists"),
    "sandbox_paused": (409, "failed_precondition"),
    "sandbox_lost": (409, "failed_precondition"),
    "no_stdin": (400, "failed_precondition"),
    "too_large": (413, "invalid_argument"),
    "no_room": (429, "resource_exhausted"),
    "not_supported": (501, "unimplemented"),
    "not_running": (502, "unavailable"),
    "port_closed": (502, "unavailable"),
    "bad_reply": (502, "internal"),
    "timed_out": (504, "deadline_exceeded"),
    "disk_full": (507, "resource_exhausted"),
    "storage_full": (507, "resource_exhausted"),
}


def kind_of(error: TwolaneError) -> tuple[int, str]:
    if error.code.startswith("unknown_"):
        return 404, "not_found"
    usual = (400, "invalid_argument") if isinstance(error, RequestError) else (500, "internal")
    return _KINDS.get(error.code, usual)


def seen_from_inside(error: TwolaneError) -> TwolaneError:
    """For the routes of a sandbox itself, where 404 would mean a missing file or process."""
    if error.code not in NOT_RUNNING:
        return error
    # The SDKs look for "was not found", to tell a sandbox that has ended from a network fault.
    return RequestError("not_running", f"The sandbox was not found running. {error.message}")


def not_supported(what: str, instead: str = "See docs/e2b.md.") -> RequestError:
    return RequestError("not_supported", f"twolane does not support {what}. {instead}")


def error_body(error: TwolaneError) -> dict[str, object]:
    return {"code": kind_of(error)[0], "message": error.message}


def error_reply(error: TwolaneError) -> Response:
    return json_reply(error_body(error), kind_of(error)[0], NO_RETRY)


def sandbox_error_reply(error: TwolaneError) -> Response:
    return error_reply(seen_from_inside(error))
