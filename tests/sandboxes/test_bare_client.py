"""The sandbox subjects as the docs have them, with nothing but a NATS client."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict

import nats
import pytest

pytestmark = pytest.mark.anyio


async def test_a_sandbox_from_start_to_end(service, name):
    async def ask(subject, **fields):
        reply = await connection.request(
            f"twolane.sandbox.{subject}", json.dumps(fields).encode() if fields else b"", 120
        )
        return json.loads(reply.data)

    async def read_out(call, page):
        streams, after = defaultdict(bytes), 0
        while True:
            for piece in page["pieces"]:
                streams[piece["stream"]] += b64decode(piece["data"])
            if page.get("done"):
                return streams, page
            after += len(page["pieces"])
            page = await ask(f"{made}.read", call=call, after=after)

    async with await nats.connect(service.url) as connection:
        made = (await ask("create", workspace=name, labels={"of": name}))["id"]
        assert [each["id"] for each in await ask("list", labels={"of": name})] == [made]

        run, data = {"op": "run", "command": ["tee", "a.txt"]}, b64encode(b"ab").decode()
        for _ in range(2):  # each request is safe to send twice
            first = await ask(f"{made}.open", call="a", do=run, data=data, more=True)
        for _ in range(2):
            assert await ask(f"{made}.write", call="a", offset=2, data=data) == {}
        streams, last = await read_out("a", first)
        started, exited = map(json.loads, streams["json"].splitlines())
        assert (started["type"], streams["stdout"], exited["exit_code"]) == ("started", b"abab", 0)
        assert [each["path"] for each in last["step"]["commit"]["changes"]] == ["a.txt"]

        missing = await ask(f"{made}.open", call="b", do={"op": "read", "path": "none"})
        assert (await read_out("b", missing))[1]["refusal"]["fault"] == "request"

        assert (await ask(f"{made}.pause"))["state"] == "paused"
        assert (await ask(f"{made}.resume"))["state"] == "running"
        assert await ask(f"{made}.kill") == {}
        assert (await ask(f"{made}.info"))["error"]["code"] == "unknown_sandbox"
