"""The calls that run code, and that manage the contexts in which it runs."""

import os

from .. import layout
from .call import Call, Handler, Refusal
from .context import Context
from .journal import Journal
from .languages import COMMANDS
from .spawning import Spawner, absolute

_MOST_CREATED = 32


class Contexts:
    def __init__(self, spawner: Spawner, journal: Journal) -> None:
        self._spawner = spawner
        self._journal = journal
        # A language's own context is named after it. No context has a process until it is used.
        self._contexts = {name: Context(spawner, name, name, layout.HOME) for name in COMMANDS}
        self.handlers: dict[str, Handler] = {
            "run_code": self.run_code,
            "create_context": self.create,
            "contexts": self.list,
            "restart_context": self.restart,
            "remove_context": self.remove,
        }

    async def run_code(self, call: Call) -> None:
        language, context_id = call.request["language"], call.request["context"]
        if language and context_id is not None:
            raise Refusal("invalid_request", "Give a context or a language, not both.")
        context = self._find((language or "python") if context_id is None else context_id)
        self._journal.note(f"{context.description['language']}: {call.request['code']}")
        call.copy_output = self._journal.add
        await context.run(call)

    async def create(self, call: Call) -> None:
        if len(self._contexts) - len(COMMANDS) >= _MOST_CREATED:
            message = f"A sandbox can have {_MOST_CREATED} contexts of its own making. Remove one."
            raise Refusal("too_many_contexts", message)
        cwd = absolute(os.path.join(layout.HOME, call.request["cwd"] or ""))
        if not os.path.isdir(cwd):
            raise Refusal("invalid_cwd", f"The working directory {cwd} does not exist.")
        context_id = os.urandom(8).hex()
        context = Context(self._spawner, context_id, call.request["language"], cwd)
        self._contexts[context_id] = context
        await call.give(context.description)

    async def list(self, call: Call) -> None:
        await call.give(*(each.description for each in self._contexts.values()))

    async def restart(self, call: Call) -> None:
        await self._find(call.request["context"]).reset()

    async def remove(self, call: Call) -> None:
        context = self._find(context_id := call.request["context"])
        if context_id not in COMMANDS:
            del self._contexts[context_id]
            context.is_removed = True
        await context.reset()

    def _find(self, context_id: str) -> Context:
        if context_id not in self._contexts:
            raise Refusal("unknown_context", f"The sandbox has no context {context_id[:60]!r}.")
        return self._contexts[context_id]
