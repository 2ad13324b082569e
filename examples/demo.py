"""Three jobs in three languages build on each other's files."""

import time
from textwrap import dedent

import twolane

JOBS = {
    "javascript": """
        const fs = require("fs");
        const items = ["tea", "rice", "tea", "figs", "rice", "tea"];
        const orders = items.map((item, i) => ({ item, kg: i + 1 }));
        fs.writeFileSync("orders.json", JSON.stringify(orders));
        console.log(`wrote ${orders.length} orders`);
    """,
    "python": """
        import collections, json, pathlib
        totals = collections.Counter()
        for order in json.loads(pathlib.Path("orders.json").read_text()):
            totals[order["item"]] += order["kg"]
        pathlib.Path("totals.csv").write_text("".join(f"{k},{v}\\n" for k, v in totals.items()))
        print(f"summed them into {len(totals)} totals")
    """,
    "shell": "sort -t, -k2 -rn totals.csv | head -1 | tee best.txt",
}

with twolane.connect_sync() as client:
    workspace = client.workspace(f"demo-{time.time_ns() // 10**6}")
    for language, code in JOBS.items():
        began = time.perf_counter()
        result = client.run(language=language, code=dedent(code), workspace=workspace.name)
        took_ms = (time.perf_counter() - began) * 1000
        print(f"{language}: {result.status} in the {result.lane} lane, in {took_ms:.0f} ms")
        print(f"    why:    it {result.route.reason}")
        print(f"    output: {result.error.message if result.error else result.stdout.strip()}\n")

    print(f"$ twolane ws log {workspace.name}")
    for commit in workspace.log():
        changes = ", ".join(f"{change.kind} {change.path}" for change in commit.changes)
        print(f"v{commit.version}  job {commit.job}  {commit.lane:5}  {changes}")
