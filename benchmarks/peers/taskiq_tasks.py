"""What Taskiq's worker imports."""

import os

from taskiq_redis import ListQueueBroker, RedisAsyncResultBackend

_URL = os.environ["PEER_REDIS"]
broker = ListQueueBroker(_URL).with_result_backend(RedisAsyncResultBackend(_URL))


@broker.task(task_name="nothing")
async def nothing() -> int:
    return 42
