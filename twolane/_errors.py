"""Exceptions, split by who can mend them."""


class TwolaneError(Exception):
    """Base of every twolane exception. `code` is stable; the message names cause and fix."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class RequestError(TwolaneError):
    """The caller can mend this: the request is malformed, over a limit or names nothing."""


class ServiceError(TwolaneError):
    """The operator can mend this: the service, or something that it needs, is not working."""


def no_such_workspace(name: str) -> RequestError:
    return RequestError(
        "unknown_workspace", f"There is no workspace {name}. See `twolane ws list`."
    )
