import asyncio


class Heard(list):
    """An `on_output` callback that can be waited on."""

    def __init__(self):
        self._more = asyncio.Event()

    def __call__(self, output):
        self.append(output)
        self._more.set()

    @property
    def text(self):
        return "".join(output.text for output in self)

    async def until(self, text, times=1):
        while self.text.count(text) < times:
            self._more.clear()
            await self._more.wait()


async def started(client, **job):
    """Run a job until it prints `started`, and return the task that waits for its result."""
    heard = Heard()
    running = asyncio.create_task(client.run(on_output=heard, **job))
    waiting = asyncio.create_task(heard.until("started"))
    await asyncio.wait((running, waiting), return_when=asyncio.FIRST_COMPLETED)
    waiting.cancel()
    assert "started" in heard.text, running.result()
    return running
