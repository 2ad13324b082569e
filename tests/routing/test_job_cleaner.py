import msgspec
import pytest

from router.job_cleaner import clean
from router.principal import CONSUMER
from router.results import bare_result
from router.storage import open_storage
from tests.support.bare_nats import bare_nats_server
from twolane import Status

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("keep_s", "keep_bytes", "kept"), [(3600, 10**9, "abc"), (0, 10**9, "bc"), (3600, 1, "bc")]
)
async def test_old_jobs_go_but_never_one_that_has_not_ended(tmp_path, keep_s, keep_bytes, kept):
    with bare_nats_server(tmp_path) as url:
        async with open_storage(url, "test", accounts=False) as storage:
            await storage.ensure()
            (admin,) = storage.principals
            queue = await storage.connection.jetstream().pull_subscribe_bind(
                CONSUMER, admin.jobs.name
            )
            for job_id in "abc":
                await admin.jobs.append(admin.public(f"jobs.{job_id}"), b"{}")
                (delivery,) = await queue.fetch()
                if job_id != "b":
                    await delivery.ack_sync()
            for job_id in "ca":  # the oldest job's result is the newest
                result = msgspec.json.encode(bare_result(job_id, Status.CANCELLED, None))
                await admin.results.append(admin.private("result", job_id), result)

            await clean(storage, keep_s, keep_bytes)
            jobs = [each for each in "abc" if await admin.jobs.last(admin.public(f"jobs.{each}"))]
            assert "".join(jobs) == kept
            assert "".join([each for each in "abc" if await admin.result(each)]) == kept.replace(
                "b", ""
            )
            assert {each.job async for each in storage.audit.entries(None, 0)} == {"a", "c"}
