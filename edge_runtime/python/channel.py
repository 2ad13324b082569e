"""Requests from the guest's Python code, for what the C library has no function for.

The guest writes `verb NUL payload` to one descriptor that no file can have. The write returns the
size of the reply, which the guest then reads. A `FileError` reaches it as an `OSError`.
"""

import hashlib
import marshal
import os
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

import msgspec

from edge_runtime.endings import Trap, lacks
from edge_runtime.nodes import FileError, Node, Stream, SystemDirectory
from edge_runtime.process import Process
from edge_runtime.python.exchanges import END_OF_RESPONSE, parse_request
from edge_runtime.python.state import state_of
from edge_runtime.waiting import on_loop

DESCRIPTOR = 0x7E1A4E00

_MAX_REQUEST_BYTES = 64 * 1024
_MAX_PARCEL_BYTES = 64 << 20
_DIGEST_BYTES = {"md5": 16, "sha1": 20, "sha224": 28, "sha256": 32, "sha384": 48, "sha512": 64}
_MAX_KEY_ROUNDS = 250_000  # no tick can interrupt them
_MARSHAL_VERSION = 4  # which every Python that we run on writes and the guest reads


async def answer(process: Process, request: bytes) -> int:
    verb, _, payload = request.partition(b"\0")
    if verb not in _VERBS or len(request) > _MAX_REQUEST_BYTES:
        raise Trap("a malformed request to the host")
    try:
        reply = state_of(process).reply = await _VERBS[verb](process, payload)
    except ValueError as error:
        raise Trap("a malformed request to the host") from error
    return len(reply)


def _fields(payload: bytes) -> list[str]:
    return payload.decode(errors="surrogateescape").split("\0")


async def _job(process: Process, _: bytes) -> bytes:
    attempt = process.attempt
    program = attempt.program
    path = f"/workspace/{program.path}"
    real_path = path if program.inline else process.files.realpath(path)
    environment = {name.encode(): value.encode() for name, value in attempt.env.items()}
    arguments = [program.path, *attempt.job.args]
    job = program.source, path, real_path, arguments, environment, attempt.job.calls_handler
    return marshal.dumps(job, _MARSHAL_VERSION)


async def _input(process: Process, _: bytes) -> bytes:
    given = process.attempt.job.input
    return msgspec.json.encode(None if given is msgspec.UNSET else given)


async def _piece(process: Process, piece: bytes) -> bytes:
    parcel = state_of(process).parcel
    if len(parcel) + len(piece) > _MAX_PARCEL_BYTES:
        raise lacks(f"sends or returns over {_MAX_PARCEL_BYTES >> 20} MiB at once, the edge's cap")
    parcel += piece
    return b""


async def _value(process: Process, _: bytes) -> bytes:
    process.value = state_of(process).take_parcel()
    return b""


async def _send(process: Process, payload: bytes) -> bytes:
    state = state_of(process)
    number, _, text = payload.partition(b"\0")
    request, body = parse_request(text), state.take_parcel()
    return await on_loop(state.exchanges.send, process, int(number), request, body)


async def _receive(process: Process, payload: bytes) -> bytes:
    exchanges = state_of(process).exchanges
    number, timeout_s = _fields(payload)
    if int(number) not in exchanges:
        return END_OF_RESPONSE
    return await on_loop(exchanges.receive, int(number), float(timeout_s) if timeout_s else None)


async def _hang_up(process: Process, number: bytes) -> bytes:
    exchanges = state_of(process).exchanges
    if int(number) in exchanges:
        await on_loop(exchanges.close, int(number))
    return b""


async def _move(process: Process, need: bytes) -> NoReturn:
    raise lacks(need.decode(errors="replace"))


async def _code(process: Process, module: bytes) -> bytes:
    library = state_of(process).library
    return library.code(module.decode()) if library else b""


async def _present(process: Process, payload: bytes) -> bytes:
    """Which of these names a directory holds. Listing it would count as reading all of it."""
    path, *names = _fields(payload)
    try:
        directory = process.files.find_directory(path)
        return "\0".join(name for name in names if process.files.child(directory, name)).encode()
    except FileError:
        return b""


async def _random(process: Process, size: bytes) -> bytes:
    return os.urandom(min(int(size), _MAX_REQUEST_BYTES))


async def _derive_key(process: Process, payload: bytes) -> bytes:
    name, password, salt, *numbers = _fields(payload)
    rounds, size = map(int, numbers)
    if name not in _DIGEST_BYTES:
        raise lacks("uses a hash function that the edge lacks")
    blocks = -(-size // _DIGEST_BYTES[name]) or 1
    if not 0 <= size <= _MAX_REQUEST_BYTES or rounds * blocks > _MAX_KEY_ROUNDS:
        raise lacks(f"derives a key in over {_MAX_KEY_ROUNDS:,} rounds, the edge's cap")
    inputs = bytes.fromhex(password), bytes.fromhex(salt)
    return hashlib.pbkdf2_hmac(name, *inputs, max(rounds, 0), size or None)


async def _umask(process: Process, mask: bytes) -> bytes:
    previous, process.files.umask = process.files.umask, int(mask) & 0o777
    return b"%d" % previous


def _set_permissions(process: Process, node: Node, mode: str) -> bytes:
    if isinstance(node, SystemDirectory | Stream) or node is process.files.tmp:
        raise lacks("changes the permissions of a system file")
    node.permissions = int(mode) & 0o7777
    node.changed_ns = time.time_ns()
    return b""


async def _chmod(process: Process, payload: bytes) -> bytes:
    path, mode = _fields(payload)
    if process.files.realpath(path).startswith("/usr/"):
        raise FileError("EPERM")
    return _set_permissions(process, process.files.find(path), mode)


async def _fchmod(process: Process, payload: bytes) -> bytes:
    fd, mode = _fields(payload)
    return _set_permissions(process, process.descriptors.get(int(fd)).node, mode)


async def _dup(process: Process, fd: bytes) -> bytes:
    return b"%d" % process.descriptors.install(process.descriptors.get(int(fd)))


async def _dup2(process: Process, payload: bytes) -> bytes:
    fd, target = map(int, _fields(payload))
    opened = process.descriptors.get(fd)
    if target < 0:
        raise FileError("EBADF")
    state_of(process).forget_descriptor(target)
    return b"%d" % process.descriptors.install(opened, target)


_VERBS: dict[bytes, Callable[[Process, bytes], Awaitable[bytes]]] = {
    b"job": _job,
    b"input": _input,
    b"piece": _piece,
    b"value": _value,
    b"send": _send,
    b"receive": _receive,
    b"hang_up": _hang_up,
    b"move": _move,
    b"code": _code,
    b"present": _present,
    b"random": _random,
    b"derive_key": _derive_key,
    b"umask": _umask,
    b"chmod": _chmod,
    b"fchmod": _fchmod,
    b"dup": _dup,
    b"dup2": _dup2,
}
