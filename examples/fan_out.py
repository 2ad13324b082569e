"""An agent that fans out 100 jobs. Kill it at any moment, and start it again.

Usage: python fan_out.py TASK
"""

import sqlite3
import sys
from contextlib import closing

import twolane

COUNT = 100
SQUARE = """
import time

def handler(n):
    time.sleep(n / 100)
    with open(f"{n}.log", "a") as log:
        log.write("ran\\n")
    return n * n
"""

task = sys.argv[1]
with twolane.connect_sync() as client, closing(sqlite3.connect(f"{task}.db")) as notes:
    notes.execute("CREATE TABLE IF NOT EXISTS squares (job PRIMARY KEY, value)")
    labels = {"task": task}

    # The ids follow from the task, and sending an id again runs nothing.
    for n in range(COUNT):
        job = {"language": "python", "code": SQUARE, "input": n, "workspace": task}
        client.submit(job, id=f"{task}-{n}", labels=labels)

    while notes.execute("SELECT count(*) FROM squares").fetchone()[0] < COUNT:
        for result in client.results(task, labels=labels, ack_wait_s=2, idle_s=0.5):
            # One that was in hand at the kill comes again, so taking it twice must do no harm.
            with notes:
                notes.execute("REPLACE INTO squares VALUES (?, ?)", (result.id, result.value))
            print(result.id, result.status, flush=True)

    print("sum:", notes.execute("SELECT sum(value) FROM squares").fetchone()[0])
