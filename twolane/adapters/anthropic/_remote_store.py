"""A memory store at Anthropic. Every change is guarded by the hash that it replaces."""

from contextlib import suppress
from typing import NamedTuple

import anyio
from anthropic import APIStatusError, AsyncAnthropic, NotFoundError
from anthropic.types.beta.memory_stores import BetaManagedAgentsMemory

from twolane.adapters.anthropic._merge import merged

_TRIES = 8
_OVERTAKEN = (404, 409, 412)
_REFUSED = (400, 403, 413, 422)


class Memory(NamedTuple):
    id: str
    sha: str
    content: str


class Refused(Exception):
    """Sending the same again would not help. The message is for the agent."""


class RemoteStore:
    def __init__(self, client: AsyncAnthropic, store_id: str) -> None:
        self.known: dict[str, Memory] = {}  # by path, as last heard
        self._api = client.with_options(timeout=20).beta.memory_stores.memories
        self._id = store_id
        # What was sent without an answer, and the file's text that went into it.
        self._unconfirmed: dict[str, tuple[str, str]] = {}

    async def refresh(self) -> None:
        """Contents come with the first listing, and later only where they differ."""
        if self.known:
            listing = self._api.list(self._id, view="basic", limit=100)
        else:
            listing = self._api.list(self._id, view="full", limit=20)
        found = {}
        async for item in listing:
            if item.type != "memory" or not _is_clean(item.path):
                continue
            old = self.known.get(item.path)
            if old and old.sha == item.content_sha256:
                found[item.path] = old._replace(id=item.id)
            elif item.content is not None:
                found[item.path] = _memory(item, item.content)
            else:
                with suppress(NotFoundError):
                    whole = await self._api.retrieve(item.id, memory_store_id=self._id, view="full")
                    found[item.path] = _memory(whole, whole.content or "")
        self.known = found

    async def save(self, path: str, text: str, base: str | None) -> None:
        """`base` is what `text` was made from. What others wrote since then is merged in."""
        conflict = "other sessions keep changing it"
        for attempt in range(_TRIES):
            if attempt or path in self._unconfirmed:
                await self.refresh()
            theirs, content = self.known.get(path), text
            if theirs and (sent := self._unconfirmed.get(path)) and sent[0] == theirs.content:
                base = sent[1]
            self._unconfirmed.pop(path, None)
            if theirs and theirs.content != base:
                joined = await anyio.to_thread.run_sync(merged, base or "", theirs.content, text)
                if joined is None:
                    raise Refused("another session changed the same lines first")
                content = joined
            if theirs and theirs.content == content:
                return
            self._unconfirmed[path] = content, text
            try:
                self.known[path] = _memory(await self._send(path, content, theirs), content)
            except APIStatusError as error:
                if error.status_code in _REFUSED:
                    raise Refused(f"the store refused it: {_reason(error)}") from None
                if error.status_code not in _OVERTAKEN:
                    raise
                conflict = f"the store refused it: {_reason(error)}"
            else:
                del self._unconfirmed[path]
                return
        raise Refused(conflict)

    async def delete(self, path: str, base: str) -> None:
        if not (memory := self.known.get(path)):
            return
        changed = Refused("another session changed it first")
        if memory.content != base:
            raise changed
        try:
            await self._api.delete(
                memory.id, memory_store_id=self._id, expected_content_sha256=memory.sha
            )
        except NotFoundError:
            pass
        except APIStatusError as error:
            if error.status_code in _REFUSED:
                raise Refused(f"the store refused: {_reason(error)}") from None
            if error.status_code not in _OVERTAKEN:
                raise
            await self.refresh()
            raise changed from None
        del self.known[path]

    async def _send(self, path: str, content: str, old: Memory | None) -> BetaManagedAgentsMemory:
        if old is None:
            return await self._api.create(self._id, path=path, content=content)
        return await self._api.update(
            old.id,
            memory_store_id=self._id,
            content=content,
            precondition={"type": "content_sha256", "content_sha256": old.sha},
        )


def _memory(item: BetaManagedAgentsMemory, content: str) -> Memory:
    return Memory(item.id, item.content_sha256, content)


def _is_clean(path: str) -> bool:
    return path.startswith("/") and not {"", ".", ".."} & set(path[1:].split("/"))


def _reason(error: APIStatusError) -> str:
    return (error.api_message or error.message)[:300]
