"""A sandbox's files: all that its container has, not only the versioned ones."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from twolane import _operations as operations
from twolane._call import Call, value_of
from twolane._sandbox_types import PathEvent, PathInfo, Step

Calling: TypeAlias = Callable[..., AbstractAsyncContextManager[Call]]


class SandboxFiles:
    """A relative path starts at the working directory. Each change is a step."""

    def __init__(self, calling: Calling) -> None:
        self._calling = calling

    async def read(self, path: str) -> bytes:
        return b"".join([piece async for piece in self.stream(path)])

    async def stream(self, path: str) -> AsyncGenerator[bytes, None]:
        async with self._calling(operations.ReadFile(path=path)) as call:
            await call.value(PathInfo)
            async for piece in call:
                yield piece.data

    async def write(self, path: str, data: str | bytes | AsyncIterable[bytes]) -> Step:
        operation = operations.WriteFile(path=path)
        if isinstance(data, str | bytes):
            return await self._step(operation, data.encode() if isinstance(data, str) else data)
        async with self._calling(operation, None) as call:
            async for piece in data:
                await call.send(piece)
            await call.send(b"", more=False)
            await call.values()
            return call.step

    async def stat(self, path: str) -> PathInfo:
        async with self._calling(operations.Stat(path=path)) as call:
            info: PathInfo = await call.value(PathInfo)
            return info

    async def list(self, path: str = ".", *, depth: int = 1) -> list[PathInfo]:
        async with self._calling(operations.ListDirectory(path=path, depth=depth)) as call:
            return await call.values(PathInfo)

    async def make_directory(self, path: str) -> Step:
        return await self._step(operations.MakeDirectory(path=path))

    async def move(self, path: str, to: str) -> Step:
        return await self._step(operations.Move(path=path, to=to))

    async def remove(self, path: str) -> Step:
        return await self._step(operations.Remove(path=path))

    async def watch(
        self, path: str = ".", *, recursive: bool = False
    ) -> AsyncGenerator[PathEvent, None]:
        async with self._calling(operations.Watch(path=path, recursive=recursive)) as call:
            await call.value(None)
            async for piece in call:
                yield value_of(piece, PathEvent)

    async def _step(self, operation: operations.Operation, data: bytes = b"") -> Step:
        async with self._calling(operation, data) as call:
            await call.values()
            return call.step
