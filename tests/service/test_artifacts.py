import pytest

pytestmark = pytest.mark.anyio


async def test_outputs_come_back_as_the_job_left_them(client, lane, name):
    for path in ("kept.csv", "gone/old.csv", "other.txt"):
        await client.workspace(name).write(path, "a,b")
    code = """import os, shutil
shutil.rmtree('gone'); os.mkdir('out'); os.symlink('kept.csv', 'link.csv')
open('out/big.csv', 'w').write('é' * 900_000); open('plot.PNG', 'wb').write(b'\\x89PNG')"""
    job = {"language": "python", "code": code, "lane": lane, "workspace": name, "commit": "never"}
    result = await client.run(job, outputs=["**/*.csv", "./plot.*", "absent"])
    assert [(each.path, each.media_type, each.data) for each in result.artifacts] == [
        ("kept.csv", "text/csv", b"a,b"),
        ("out/big.csv", "text/csv", "é".encode() * 900_000),
        ("plot.PNG", "image/png", b"\x89PNG"),
    ]


async def test_many_outputs_without_a_workspace_fit_in_a_result_and_the_rest_are_counted(
    client, bare, lane
):
    code = "for n in range(150): open(f'{n:03}', 'w').write('\\0' * 2000)"
    result = await client.run(language="python", code=code, lane=lane, outputs=["*"])
    assert ([each.data for each in result.artifacts], result.artifacts_omitted) == (
        [b"\0" * 2000] * 100,
        50,
    )
    assert len((await bare.connection.request(f"twolane.status.{result.id}")).data) < 200_000


async def test_a_directory_and_half_a_character_come_back(client, lane):
    code = """import fs from "fs"; fs.mkdirSync("o"); fs.writeFileSync("o/a", "");
        export default () => ["😀".slice(0, 1), "😀", "\\\\ud800"]"""
    result = await client.run(language="js", code=code, lane=lane, input=0, outputs=["o"])
    assert (result.value, result.artifacts[0].path) == (["\ufffd", "😀", "\\ud800"], "o/a")


async def test_an_ignored_path_is_no_artifact_in_either_lane(client, lane):
    code = "import os; os.mkdir('__pycache__'); open('__pycache__/a', 'w'); open('b', 'w')"
    result = await client.run(language="python", code=code, lane=lane, outputs=["**"])
    assert [each.path for each in result.artifacts] == ["b"]
