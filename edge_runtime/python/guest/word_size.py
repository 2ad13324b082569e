"""Keeps a program from seeing that the edge's hashes and sizes have 32 bits."""

from collections.abc import Callable
from types import ModuleType

from .callers import caller, is_library
from .host import move
from .stand_ins import like_built_in

_MODULUS = 2**31 - 1
_WIDE_MODULUS = 2**61 - 1


def _is_unknowable(value: object) -> bool:
    """Whether its hash changes from run to run in the container too."""
    if isinstance(value, tuple | frozenset):
        return any(map(_is_unknowable, value))
    return bool(value) if type(value) in (str, bytes) else type(value).__hash__ is object.__hash__


def _hash(_: object, value: object, /) -> int:
    result = hash(value)
    frame = caller()
    if (frame and frame.f_code.co_name == "__hash__") or is_library(frame):
        return result  # it only places an object in a table
    if (isinstance(value, int) and abs(value) < _MODULUS) or _is_unknowable(value):
        return result
    return move("looks at a hash, which has fewer bits at the edge")


def guard_hash(builtins: ModuleType) -> None:
    vars(builtins)["hash"] = like_built_in("hash", _hash, builtins)


def _wide_hash(number: float) -> int:
    """As an unsigned number."""
    if number - number != 0:
        move("looks at a hash, which has fewer bits at the edge")
    numerator, denominator = abs(number).as_integer_ratio()
    size = numerator * pow(denominator, -1, _WIDE_MODULUS) % _WIDE_MODULUS
    return size if number >= 0 else -max(size, 2) % 2**64


def widen_float_seeds(random: ModuleType) -> None:
    """A generator that is seeded with a float uses the float's hash."""
    original = random.Random.seed

    def seed(self: object, a: object = None, version: int = 2) -> None:
        original(self, _wide_hash(a) if isinstance(a, float) else a, version)

    random.Random.seed = seed
    vars(random)["seed"] = random._inst.seed


def widen_field_limit(csv: ModuleType) -> None:
    """`field_size_limit(sys.maxsize)` is the usual way to lift it. No field here is that long."""
    limit = csv.field_size_limit()

    def field_size_limit(original: Callable[[object], int], /, new_limit: object = ...) -> object:
        nonlocal limit
        previous = limit
        if new_limit is not ...:
            is_wide = type(new_limit) is int and _MODULUS < new_limit < 2**63
            original(_MODULUS if is_wide else new_limit)
            limit = new_limit
        return previous

    replacement = like_built_in("field_size_limit", field_size_limit, csv.field_size_limit)
    vars(csv)["field_size_limit"] = replacement
