"""Keeps the exact values of a job's secrets out of all that is stored or shown."""

import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any

from msgspec.structs import replace

from router.lane import Output, StreamName
from twolane import Result
from workspace.entry import Content
from workspace.record import Edit
from workspace.snapshot import ContentStore

MASK = "***"


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted({each.encode() for each in secrets}, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))

    def finds(self, data: bytes) -> bool:
        return self._pattern.search(data) is not None

    def whole(self, data: bytes) -> bytes:
        return self._pattern.sub(MASK.encode(), data)

    def json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.json(name): self.json(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.json, value))
        spelled = str(value).encode() if isinstance(value, str | int | float) else b""
        return self.whole(spelled).decode() if self.finds(spelled) else value

    def settled_length(self, data: bytes) -> int:
        """How much of a stream so far can be masked now, whatever comes next."""
        end = len(data)
        for secret in self._secrets:
            start = max(len(data) - len(secret) + 1, 0)
            while 0 <= (start := data.find(secret[0], start, end)) < end:
                if secret.startswith(data[start:]):
                    end = start
                start += 1
        straddling = (found for found in self._pattern.finditer(data) if found.end() > end)
        return min(end, next((found.start() for found in straddling), end))


class StreamFilter:
    def __init__(self, mask: Mask) -> None:
        self.masked_any = False
        self._mask = mask
        self._held = b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        data = self._held + data
        end = len(data) if last else self._mask.settled_length(data)
        data, self._held = data[:end], data[end:]
        self.masked_any = self.masked_any or self._mask.finds(data)
        return self._mask.whole(data)


class MaskedOutput:
    def __init__(self, output: Output, mask: Mask) -> None:
        self._output = output
        self._filters: dict[StreamName, StreamFilter] = {
            "stdout": StreamFilter(mask),
            "stderr": StreamFilter(mask),
        }

    def write(self, stream: StreamName, data: bytes) -> None:
        self._output.write(stream, self._filters[stream].feed(data))

    def flush(self) -> None:
        for stream, each in self._filters.items():
            self._output.write(stream, each.feed(b"", last=True))


class MaskedContents:
    """A `ContentStore` that stores files masked, and remembers which those were."""

    def __init__(self, contents: ContentStore, mask: Mask) -> None:
        self.stream = contents.stream
        self.read = contents.read
        self._contents = contents
        self._mask = mask
        self._altered: set[Content] = set()

    async def write(self, data: bytes | AsyncIterable[bytes]) -> Content:
        passing = StreamFilter(self._mask)

        async def masked() -> AsyncIterator[bytes]:
            if not isinstance(data, bytes):
                async for piece in data:
                    yield passing.feed(piece)
            yield passing.feed(data if isinstance(data, bytes) else b"", last=True)

        content = await self._contents.write(masked())
        if passing.masked_any:
            self._altered.add(content)
        return content

    def path_with_secret(self, edits: list[Edit]) -> str | None:
        for edit in edits:
            if edit.entry and (
                edit.entry.content in self._altered
                or self._mask.finds(edit.entry.content.inline)
                or self._mask.finds(edit.path.encode())
            ):
                return edit.path
        return None


class Veil:
    """All three, for one attempt."""

    def __init__(self, secrets: list[str], output: Output, contents: ContentStore) -> None:
        self.mask = Mask(secrets)
        # Our messages quote a program's last lines, and host names in lower case.
        lines = [line for secret in secrets for line in secret.splitlines() if len(line) >= 4]
        self._in_messages = Mask([*secrets, *lines, *map(str.lower, secrets)])
        self.output = MaskedOutput(output, self.mask)
        self.contents = MaskedContents(contents, self.mask)

    def over(self, result: Result) -> Result:
        """Masks the words in which a program's own choices, such as a file's name, can appear."""
        text = self._in_messages.json
        return replace(
            result,
            error=result.error and replace(result.error, message=text(result.error.message)),
            artifacts=[replace(each, path=text(each.path)) for each in result.artifacts],
            uncommitted=[replace(each, path=text(each.path)) for each in result.uncommitted],
            refused_hosts=[
                replace(each, host=text(each.host), message=text(each.message))
                for each in result.refused_hosts
            ],
        )
