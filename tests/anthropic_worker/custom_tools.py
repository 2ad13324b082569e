"""What the tests give to `--tool`."""

from anthropic import beta_async_tool, beta_tool


@beta_tool
def add(a: int, b: int) -> str:
    return str(a + b)


def for_session(session):
    @beta_async_tool
    async def peek(path: str) -> str:
        sandbox = await session.sandbox()
        return f"{session.id} {(await sandbox.files.read(path)).decode()}"

    return [peek]


@beta_tool
def bash(command: str) -> str:
    return command
