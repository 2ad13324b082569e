"""The service `filesystem.Filesystem`, apart from watching."""

import posixpath
import stat

from starlette.routing import Route

from twolane import RequestError
from twolane import _operations as operations
from twolane._sandbox import Sandbox
from twolane._sandbox_types import PathInfo
from twolane_app.e2b.access import Access
from twolane_app.e2b.descriptions import timestamp
from twolane_app.e2b.home import absolute
from twolane_app.e2b.rpc import Message, Methods, Rpc

_TYPES = {"file": "FILE_TYPE_FILE", "directory": "FILE_TYPE_DIRECTORY"}


class _Path(Message, frozen=True):
    path: str = ""


class _Listing(_Path, frozen=True):
    depth: int = 0


class _Move(Message, frozen=True):
    source: str
    destination: str


class _Removal(Message, frozen=True):
    path: str  # with no default, which would be the whole workspace


def filesystem_routes(access: Access) -> list[Route]:
    methods = Methods(access, "filesystem.Filesystem")
    return [
        methods.unary("Stat", _Path, _stat),
        methods.unary("ListDir", _Listing, _list),
        methods.unary("MakeDir", _Path, _make_directory),
        methods.unary("Move", _Move, _move),
        methods.unary("Remove", _Removal, _remove),
    ]


def entry(info: PathInfo) -> dict[str, object]:
    directory, name = posixpath.split(info.path)
    described: dict[str, object] = {
        "name": name or "/",
        "path": info.path,
        "type": _TYPES.get(info.kind, "FILE_TYPE_SYMLINK" if info.link else "FILE_TYPE_FILE"),
        "size": str(info.size),
        "mode": info.mode & 0o777,
        "permissions": stat.filemode(info.mode & 0o177777),
        "owner": info.owner,
        "group": info.group,
        "modifiedTime": timestamp(info.modified_s),
        "metadata": info.metadata,
    }
    if info.link is not None:
        target = posixpath.normpath(posixpath.join(directory, info.link))
        described |= {"isSymlink": True, "symlinkTarget": target}
    return described


async def _stat(rpc: Rpc, asked: _Path) -> object:
    try:
        return await _one(rpc.sandbox, operations.Stat(path=absolute(asked.path), user=rpc.user))
    except RequestError as error:
        if error.code != "not_directory":
            raise
        # Nothing is beneath a file, and `exists()` takes no other error for a no.
        raise RequestError("unknown_path", error.message) from None


async def _list(rpc: Rpc, asked: _Listing) -> object:
    listing = operations.ListDirectory(
        path=absolute(asked.path), user=rpc.user, depth=asked.depth or 1
    )
    return {"entries": list(map(entry, await rpc.sandbox._values(listing, PathInfo)))}


async def _make_directory(rpc: Rpc, asked: _Path) -> object:
    making = operations.MakeDirectory(path=absolute(asked.path), user=rpc.user)
    return await _one(rpc.sandbox, making)


async def _move(rpc: Rpc, asked: _Move) -> object:
    move = operations.Move(
        path=absolute(asked.source), to=absolute(asked.destination), user=rpc.user
    )
    return await _one(rpc.sandbox, move)


async def _remove(rpc: Rpc, asked: _Removal) -> None:
    await rpc.sandbox._values(operations.Remove(path=absolute(asked.path), user=rpc.user), object)


async def _one(sandbox: Sandbox, operation: operations.Operation) -> object:
    async with sandbox._calling(operation) as call:
        info = await call.value(PathInfo)
        await call.values()
    return {"entry": entry(info)}
