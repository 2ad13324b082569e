"""Publishes an attempt's output as it is written."""

import asyncio
from contextlib import suppress

import msgspec
import nats.errors
from nats.aio.client import Client as Connection

from router.lane import StreamName
from router.transcript import Excerpt, Transcript, whole_characters
from twolane._result import Output

_PIECE_BYTES = 64 * 1024
_PIECES_AT_ONCE = 8
_GATHER_S = 0.02


class LiveOutput:
    def __init__(self, connection: Connection, subject: str, attempt: int, hold_s: float) -> None:
        self.transcript = Transcript(self._note_write)
        self._connection = connection
        self._subject = subject
        self._attempt = attempt
        self._loop = asyncio.get_running_loop()
        self._sent: dict[StreamName, int] = {}
        self._due = True  # so that no write wakes the loop while output is held
        self._release = self._loop.call_later(hold_s, self._start_sender)
        self._open = True
        self._sender: asyncio.Task[None] | None = None

    async def finish(self) -> None:
        self.stop()
        await self._send(final=True)

    async def withdraw(self) -> None:
        self.stop()
        if self._sent:
            await self._publish(Output(attempt=self._attempt, dropped=True))

    def stop(self) -> None:
        self._open = False
        self._release.cancel()
        if self._sender:
            self._sender.cancel()

    def _note_write(self) -> None:
        if not self._due:
            self._due = True
            self._loop.call_soon_threadsafe(self._start_sender)

    def _start_sender(self) -> None:
        if self._open and self._sender is None:
            self._sender = asyncio.create_task(self._send_while_due())

    async def _send_while_due(self) -> None:
        while self._due and self._open:
            self._due = False
            if await self._send(final=False):
                self._due = True
            await asyncio.sleep(_GATHER_S)
        self._sender = None

    async def _send(self, *, final: bool) -> bool:
        """Send a bounded amount, and say whether more is waiting."""
        more = False
        for stream, recording in self.transcript.streams.items():
            for _ in range(_PIECES_AT_ONCE):
                offset = self._sent.get(stream, 0)
                data = recording.read(offset, _PIECE_BYTES)
                if not final or len(data) == _PIECE_BYTES:
                    data = whole_characters(data)
                if not data:
                    break
                self._sent[stream] = offset + len(data)
                piece = Excerpt.of(data)
                await self._publish(
                    Output(
                        attempt=self._attempt,
                        stream=stream,
                        offset=offset,
                        text=piece.text,
                        base64=piece.base64,
                    )
                )
            else:
                more = True
        return more

    async def _publish(self, output: Output) -> None:
        with suppress(nats.errors.Error):  # it is best effort, and the result has it all
            await self._connection.publish(self._subject, msgspec.json.encode(output))
