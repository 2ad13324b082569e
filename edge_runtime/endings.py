"""The ways in which a host function ends a program. No guest code runs after one is raised."""

from twolane import Error, Status


class Stop(Exception):
    def __init__(
        self,
        status: Status,
        *,
        exit_code: int | None = None,
        need: str | None = None,
        error: Error | None = None,
    ) -> None:
        self.status = status
        self.exit_code = exit_code
        self.need = need
        self.error = error


def exits(code: int) -> Stop:
    code &= 0xFF
    return Stop(Status.FAILED if code else Status.SUCCEEDED, exit_code=code)


def lacks(need: str) -> Stop:
    """`need` is a clause about the program: "imports numpy, which the edge lacks"."""
    return Stop(Status.UNSUPPORTED, need=need[:300])


class Trap(Exception):
    """The guest crashed."""

    def __init__(self, message: str, *, out_of_stack: bool = False) -> None:
        super().__init__(message)
        self.out_of_stack = out_of_stack
