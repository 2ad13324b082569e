"""Random bytes, digests and HMAC."""

import hashlib
import hmac
import os
from typing import Annotated, Literal, TypeAlias

import msgspec

from edge_runtime.endings import lacks
from edge_runtime.javascript.operations import Natural, operation
from edge_runtime.process import Process

Algorithm: TypeAlias = Literal[
    "md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3-256", "sha3-384", "sha3-512"
]

_MAX_DIGESTED_BYTES = 16 << 20  # no tick can interrupt a digest


@operation
async def random_bytes(
    _process: Process, count: Annotated[int, msgspec.Meta(ge=0, le=1 << 20)]
) -> bytes:
    return os.urandom(count)


@operation
async def digest(
    _process: Process, algorithm: Algorithm, key_length: Natural | None, *, content: bytes
) -> bytes:
    """With a `key_length`, the content begins with a key, and the answer is an HMAC."""
    if len(content) > _MAX_DIGESTED_BYTES:
        raise lacks(f"digests over {_MAX_DIGESTED_BYTES >> 20} MiB at once, the edge's cap")
    name = algorithm.replace("-", "_")
    if key_length is None:
        return hashlib.new(name, content).digest()
    return hmac.digest(content[:key_length], content[key_length:], name)
