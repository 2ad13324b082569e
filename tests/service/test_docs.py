import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import twolane

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "edge needs nothing that the edge lacks\nheavy 42\n"),
        ("docs/client.md", "succeeded b'HELLO'\n"),
        ("docs/groups.md", "sum-1 2\n\n"),
        ("docs/run-code.md", "12\n"),
        ("docs/sandboxes.md", "0 ['out.txt']\nb'HELLO'\n"),
        ("docs/subjects.md", "42\n\n"),
    ],
)
def test_a_pages_example_runs(service, page, printed):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    env = service.env | {"NATS_URL": service.url}
    assert subprocess.check_output([sys.executable, "-c", example], env=env, text=True) == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, (file, anchor)


def test_the_blocking_client_has_all_that_the_async_one_has():
    for blocking, original in (
        (twolane.SyncClient, twolane.Client),
        (twolane.SyncWorkspace, twolane.Workspace),
    ):
        assert {name for name in dir(original) if name[0] != "_"} <= set(dir(blocking))


@pytest.mark.anyio
async def test_the_schemas_are_current_and_fit_real_messages(service, bare, name):
    schemas = {of: (ROOT / f"docs/schemas/{of}.json").read_text() for of in ("job", "result")}
    for of, kept in schemas.items():
        assert service.cli("schema", of).stdout == kept, f"twolane schema {of} makes it anew"
    of_job, of_result = map(json.loads, schemas.values())
    job = {"language": "python", "code": "open('f', 'w')", "workspace": name, "outputs": ["f"]}
    jsonschema.validate(job, of_job)
    jsonschema.validate(await bare.ask("twolane.run", job), of_result)
    for wrong in (job | {"file": "main.py"}, {"language": "python"}, job | {"lanes": "edge"}):
        assert not jsonschema.Draft202012Validator(of_job).is_valid(wrong)
        jsonschema.validate(rejection := await bare.ask("twolane.run", wrong), of_result)
        assert rejection["status"] == "rejected"
