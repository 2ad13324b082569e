"""`python -m tests.console.screenshots FOLDER`: every page, light and dark, wide and narrow."""

import asyncio
import itertools
import random
import sys
import tempfile
from pathlib import Path

import twolane
from tests.support.browser import chromium
from tests.support.service import Service

_CONFIG = '[profiles.analyst]\ninherits = "data"\nallow_hosts = ["api.example.com"]'
_SALES = "region,units,price\nnorth,120,9.5\nsouth,80,9.5\nnorth,45,12\nwest,200,8\n"
_REPORT = """\
import csv, collections, subprocess

totals = collections.Counter()
for row in csv.DictReader(open("data/sales.csv")):
    totals[row["region"]] += int(row["units"]) * float(row["price"])
lines = [f"{name}: {total:.0f}\\n" for name, total in totals.items()]
open("report.md", "w").write("# Revenue\\n\\n" + "".join(lines))
subprocess.run(["wc", "-l", "report.md"])
"""
_CHORES = [
    *[("python", "import statistics; print(statistics.mean([3, 5, 8]))")] * 12,
    *[("javascript", "console.log(new URL('https://example.com/a?b=1').search)")] * 12,
    ("typescript", "const n: number = 6 * 7; console.log(n)"),
    ("python", "import json; json.loads('{')"),
    ("shell", "uname -sm"),
]


async def _fill(client):
    """Returns the pages to look at."""
    files, labels = client.workspace("sales"), {"agent": "analyst", "task": "q4"}
    await client.keys.add("reviewer", read=["sales"])
    await files.write("data/sales.csv", _SALES)
    await files.write("report.md", "# Revenue\n\nnorth: 1140\nsouth: 760\n")
    sandbox = await client.sandboxes.create(workspace="sales", labels=labels)
    await sandbox.run("sort data/sales.csv | tee data/sorted.csv")
    await sandbox.start(["sleep", "900"], tag="mcp")
    await (await client.sandboxes.create()).pause()
    chance = random.Random(1)
    for _ in range(40):
        chores = chance.choices(_CHORES, k=chance.randint(1, 14))
        await asyncio.gather(*(client.run(language=it, code=code) for it, code in chores))
        await asyncio.sleep(1)
    await client.run(language="py", code=_REPORT, workspace="sales", labels=labels, id="report")
    fetch = "await fetch('https://api.example.com/rates')"
    await client.run(language="js", code=fetch, id="rates")
    await client.submit(
        language="sh", code="for n in $(seq 900); do date; sleep 1; done", id="tick"
    )
    tabs = ("terminal", "logs", "processes", "events")
    return {
        "overview": "",
        "job": "jobs/admin/report",
        "job-refused": "jobs/admin/rates",
        "job-running": "jobs/admin/tick",
        "error": "jobs/admin/none",
        **{it: it for it in ("jobs", "sandboxes", "workspaces", "audit", "profiles")},
        **{f"sandbox-{tab}": f"sandboxes/admin/{sandbox.id}?tab={tab}" for tab in tabs},
        "files": "workspaces/sales",
        "file": "workspaces/sales?path=data/sales.csv",
        **{it: f"workspaces/sales/{it}?path=report.md" for it in ("history", "diff", "blame")},
    }


async def _take(service, folder):
    link = service.process.stdout.readline().split()[-1]
    console = link.partition("#")[0]
    async with twolane.connect(service.url) as client, chromium() as browser:
        pages = await _fill(client)
        for scheme, width in itertools.product(("light", "dark"), (1200, 390)):
            size = {"width": width, "height": 760}
            page = await browser.new_page(color_scheme=scheme, viewport=size)
            await page.goto(console)
            await page.screenshot(path=folder / f"sign-in-{scheme}-{width}.png")
            await page.goto(link)
            await page.wait_for_selector("#activity")
            for name, address in pages.items():
                await page.goto("about:blank")
                await page.goto(f"{console}#/{address}")
                await page.wait_for_selector("h1")
                if name == "sandbox-terminal":
                    await page.get_by_label("Command").fill("ls -l data; cat absent")
                    await page.keyboard.press("Enter")
                    await page.get_by_text("Exit code").wait_for()
                await page.screenshot(path=folder / f"{name}-{scheme}-{width}.png")
            await page.close()
        await client.cancel("tick")
        for each in await client.sandboxes.list():
            await client.sandboxes.get(each.id).kill()


with tempfile.TemporaryDirectory() as home, Service(home, config=_CONFIG) as running:
    asyncio.run(_take(running, Path(sys.argv[1])))
