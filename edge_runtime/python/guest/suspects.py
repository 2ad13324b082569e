"""Moves a job at an exception that the container might not have raised, before any handler runs."""

from .facts import GAPS
from .host import move
from .stand_ins import unlisted

# Any other `OverflowError` may come of the edge's 32-bit sizes.
_TRUE_OVERFLOWS = (
    "math range error",
    "to convert to float",
    "too large for a float",
    "infinity",
    "Infinity",
    "int too big to convert",
    "negative int to unsigned",
    "date value out of range",
    "SQLite INTEGER",
    "must have magnitude",
    "complex exponentiation",
)
_LIMITS = {
    "sys.maxsize": "needs a size beyond the edge's 32 bits",
    "Step for islice()": "needs a size beyond the edge's 32 bits",
    "index-sized": "needs a size beyond the edge's 32 bits",
    "valid range for ": "needs a size beyond the edge's 32 bits",
    "Parser stack overflowed": "is nested deeper than the edge's parser allows",
    "on this platform": "makes a system call that the edge lacks",
    "os.PathLike or None, not int": "lists a directory by descriptor, which the edge cannot do",
    "unsupported hash type": "uses a hash function that the edge lacks",
    "unknown address family": "uses an address family that the edge lacks",
}
_SQLITE_LIMITS = ("no such module", "no such function", "locked", "not a database", "disk I/O")
_MISSING_MEMBERS = frozenset(
    member for gaps in GAPS["names"].values() for member in gaps.get("members", ())
) | {"lock._at_fork_reinit"}

SUSPECTS: tuple[type[BaseException], ...] = (
    AttributeError,
    IndexError,
    MemoryError,
    NameError,
    NotImplementedError,
    OverflowError,
    TypeError,
    ValueError,
)


def inspect(error: BaseException) -> None:
    message = error.args[0] if error.args else None
    if error.__traceback__ or not isinstance(message, str):
        return
    if isinstance(error, AttributeError):
        for class_ in (error.obj if type(error.obj) is type else type(error.obj)).__mro__:
            if (member := f"{class_.__name__}.{error.name}") in _MISSING_MEMBERS:
                move(f"uses {member}, which the edge lacks")
    elif isinstance(error, NameError):
        if error.name in unlisted:
            move(f"uses the library's {error.name}, which differs at the edge")
    elif isinstance(error, OverflowError):
        if not any(part in message for part in _TRUE_OVERFLOWS):
            move("needs a size beyond the edge's 32 bits")
    elif type(error).__module__ == "sqlite3":
        if any(part in message for part in _SQLITE_LIMITS):
            move(f"needs more of SQLite than the edge has ({message})")
    else:
        for part, need in _LIMITS.items():
            if part in message:
                move(need)
