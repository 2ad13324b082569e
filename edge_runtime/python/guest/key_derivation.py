"""`hashlib.pbkdf2_hmac`, which CPython has only with OpenSSL. The host computes it."""

from types import ModuleType

from .host import ask
from .stand_ins import like_built_in, uses, withhold

_MAX_INPUT_BYTES = 16 * 1024


def _pbkdf2_hmac(
    _: object,
    /,
    hash_name: str,
    password: bytes,
    salt: bytes,
    iterations: int,
    dklen: object = None,
) -> bytes:
    is_plain = (
        isinstance(hash_name, str)
        and hash_name.isalnum()
        and all(isinstance(each, bytes | bytearray) for each in (password, salt))
        and len(hash_name) + len(password) + len(salt) <= _MAX_INPUT_BYTES
        and all(type(n) is int and n > 0 for n in (iterations, 1 if dklen is None else dklen))
    )
    if not is_plain:  # the container words the error
        uses("hashlib.pbkdf2_hmac with such arguments")
    fields = hash_name.lower(), password.hex(), salt.hex(), iterations, str(dklen or 0)
    return ask("derive_key", *fields)


def complete(hashlib: ModuleType) -> None:
    vars(hashlib)["pbkdf2_hmac"] = like_built_in("pbkdf2_hmac", _pbkdf2_hmac, hashlib)
    withhold(hashlib, ["algorithms_available"])
