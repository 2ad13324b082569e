"""What Celery's worker imports."""

import os

from celery import Celery

app = Celery(broker=os.environ["PEER_REDIS"], backend=os.environ["PEER_REDIS"])
app.conf.worker_prefetch_multiplier = 32


@app.task(name="nothing")
def nothing() -> int:
    return 42
