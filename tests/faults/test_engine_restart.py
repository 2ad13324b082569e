import pytest
from anyio import to_thread

import twolane
from tests.support.output import started
from tests.support.own_docker import own_docker
from tests.support.service import Service

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_jobs_outlast_a_restart_of_docker(tmp_path):
    job = {"language": "sh", "code": "echo x >> f; echo started; sleep 20"}
    config = "[edge]\nworkers = 1\n[heavy]\npool = 1"
    with own_docker() as engine, Service(tmp_path, config=config, env=engine.env) as service:
        async with twolane.connect(service.url) as client:
            running = await started(client, **job, workspace="again")
            once = await started(client, **job, workspace="once", at_most_once=True)
            await to_thread.run_sync(engine.stop)
            waiting = await client.submit(language="sh", code="echo ran")
            await to_thread.run_sync(engine.start)

            assert (await client.result(waiting)).stdout == "ran\n"
            attempts = (await running).route.attempts
            assert [each.outcome for each in attempts] == ["rerun", "succeeded"], await running
            assert await client.workspace("again").read("f") == b"x\n"
            assert ((await once).error.code, (await once).commit) == ("container_lost", None)
