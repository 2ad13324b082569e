import pytest

from tests.support.output import Heard
from twolane import RequestError, Status

pytestmark = pytest.mark.anyio


@pytest.fixture
async def secret(client, name):
    await client.secrets.set(f"S_{name}", f'to"ken-{name}')
    return f"S_{name}", f'to"ken-{name}'


@pytest.fixture
def run(client, lane, secret):
    def run(code, **fields):
        code = f"import os, sys, time\ns = os.environ['{secret[0]}']\n{code}"
        return client.run(language="python", code=code, lane=lane, secrets=[secret[0]], **fields)

    return run


async def test_a_secret_is_masked_in_all_that_comes_back_and_is_stored_nowhere_else(
    run, service, secret
):
    code = """print(len(s), s[:5], end='', flush=True); time.sleep(0.3); print(s[5:])
print(s, file=sys.stderr); open('out', 'w').write('x' * 524_280 + s)
def handler(_): return {s: [f'<{s}>']}"""
    heard = Heard()
    result = await run(code, input=None, outputs=["out"], on_output=heard)
    assert (result.stdout, result.stderr) == (f"{len(secret[1])} ***\n", "***\n")
    assert (result.value, result.artifacts[0].data[-4:]) == ({"***": ["<***>"]}, b"x***")
    assert "ken-" not in heard.text
    stored = (file for file in (service.home / "nats").rglob("*.blk"))
    holders = {file.parts[-3] for file in stored if secret[1].encode() in file.read_bytes()}
    assert holders == {"TWOLANE_SECRETS"}


@pytest.mark.parametrize(
    "code", ["open('f', 'w').write('x' * 9000 + s)", "open(s, 'w').close()", "os.symlink(s, 'f')"]
)
async def test_a_commit_that_holds_a_secret_is_denied(run, client, name, code):
    result = await run(f"open('innocent', 'w').close(); {code}", workspace=name)
    assert (result.status, result.error.code, result.commit) == (
        Status.DENIED,
        "holds_secret",
        None,
    )
    assert "ken-" not in result.error.message
    assert await client.workspace(name).log() == []


async def test_other_writes_commit(run, name):
    assert (await run("open('f', 'w').write(s[::-1])", workspace=name)).commit


async def test_a_job_gets_only_the_secrets_that_it_names(client, secret):
    code = f"import os; print(os.environ.get('{secret[0]}'))"
    assert (await client.run(language="python", code=code)).stdout == "None\n"
    await client.secrets.remove(secret[0])
    result = await client.run(language="python", code=code, secrets=[secret[0]])
    assert (result.status, result.error.code) == (Status.REJECTED, "unknown_secret")


@pytest.mark.parametrize(("secret_name", "value"), [("a.b", "long enough"), ("A", "x")])
async def test_an_unusable_secret_is_refused(client, secret_name, value):
    with pytest.raises(RequestError, match="secret"):
        await client.secrets.set(secret_name, value)


def test_the_commands(service):
    service.cli("secrets", "set", "PIPED", input="12345678\r\n")
    assert "PIPED" in service.cli("secrets", "list").stdout.split()
    code = "console.log(process.env.PIPED.length)"
    assert service.cli("run", "--secret", "PIPED", "-l", "js", "-c", code).stdout == "8\n"
    service.cli("secrets", "rm", "PIPED")
    assert "PIPED" not in service.cli("secrets", "list").stdout.split()


async def test_a_file_that_held_the_secret_already_is_masked_too(run, client, name, secret):
    await client.workspace(name).write("f", f"<{secret[1]}>")
    assert (await run("", workspace=name, outputs=["f"])).artifacts[0].data == b"<***>"
