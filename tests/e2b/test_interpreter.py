from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox


@pytest.fixture(scope="module")
def notebook(service):
    with Sandbox.create(timeout=900, request_timeout=280) as shared:  # it may build the image
        yield shared


def test_a_variable_lasts_through_a_pause(notebook):
    first = notebook.run_code("x = 41")
    notebook.pause()
    second = notebook.connect().run_code("x + 1")
    assert (second.text, second.execution_count) == ("42", first.execution_count + 1)


def test_output_and_errors_reach_the_callbacks(notebook):
    out, err, errors = [], [], []
    code = "import sys; print('a\\u2028é'); print('b', file=sys.stderr); 1 / 0"
    notebook.run_code(code, on_stdout=out.append, on_stderr=err.append, on_error=errors.append)
    assert ([each.line for each in out], [each.line for each in err]) == (["a\u2028é\n"], ["b\n"])
    assert [each.name for each in errors] == ["ZeroDivisionError"]


def test_code_runs_in_the_home_with_its_own_variables(notebook):
    notebook.files.write("seen.txt", "seen")
    assert notebook.run_code("!pwd; cat seen.txt").logs.stdout[0].startswith("/home/user")
    code = "import os; print(os.environ.get('A'))"
    assert notebook.run_code(code, envs={"A": "1"}).logs.stdout == ["1\n"]
    assert notebook.run_code(code).logs.stdout == ["None\n"]


def test_rich_results(notebook):
    (frame,) = notebook.run_code("import pandas; pandas.DataFrame({'a': [1, 2]})").results
    assert (frame.data, frame.is_main_result, "<table" in frame.html) == ({"a": [1, 2]}, True, True)
    code = "import matplotlib.pyplot as plt; plt.bar(['a'], [3]); plt.title('T'); plt.show()"
    (figure,) = notebook.run_code(code).results
    assert (figure.png[:5], figure.chart.title, figure.chart.type) == ("iVBOR", "T", "bar")
    drawn = notebook.run_code("""
        plt.boxplot([range(9), range(13)], patch_artist=True); plt.show()
        plt.boxplot(range(9));
    """)
    assert [each.median for each in drawn.results[0].chart.elements] == [4, 6]
    assert drawn.logs.stderr == []


@pytest.mark.parametrize(
    ("language", "code"),
    [("js", "console.log(6 * 7)"), ("ts", "console.log(42 as number)"), ("bash", "echo 42")],
)
def test_other_languages(notebook, language, code):
    assert notebook.run_code(code, language=language).logs.stdout == ["42\n"]


@pytest.mark.parametrize(
    ("language", "code", "text"),
    [
        ("python", "'a'", "a"),
        ("python", '"it\'s"', "it's"),
        ("python", "['a']", "['a']"),
        ("js", "process.cwd()", "/home/user"),
        ("js", "'a\\n' + 'b'.repeat(20000)", "a\\n" + "b" * 20000),
    ],
    ids=range(5),
)
def test_a_string_comes_without_its_quotes(notebook, language, code, text):
    assert notebook.run_code(code, language=language).text == text


def test_a_closed_directory_is_named(notebook):
    context = notebook.create_code_context(cwd="/root")
    with pytest.raises(SandboxException, match="/root cannot be entered"):
        notebook.run_code("1", context=context)


def test_running_code_learns_that_its_sandbox_was_killed(service):
    doomed = Sandbox.create("base")
    with ThreadPoolExecutor() as pool, pytest.raises(TimeoutException, match="was killed"):
        doomed.run_code(
            "echo begun; sleep 60", language="bash", on_stdout=lambda _: pool.submit(doomed.kill)
        )


def test_an_unknown_language_is_refused(notebook):
    with pytest.raises(SandboxException, match="does not support the language 'r'"):
        notebook.run_code("1", language="r")


def test_a_timeout_interrupts_the_code_and_keeps_the_context(notebook):
    with pytest.raises(TimeoutException):
        notebook.run_code("kept = 1; import time; time.sleep(600)", timeout=2)
    assert notebook.run_code("kept", timeout=30).text == "1"


def test_contexts(notebook):
    context = notebook.create_code_context(cwd="/tmp")
    assert (context.language, context.cwd) == ("python", "/tmp")
    assert context.id in [each.id for each in notebook.list_code_contexts()]
    notebook.run_code("mine = 1", context=context)
    assert notebook.run_code("mine").error.name == "NameError"
    notebook.restart_code_context(context)
    assert notebook.run_code("mine", context=context).error.name == "NameError"
    notebook.remove_code_context(context)
    with pytest.raises(NotFoundException):
        notebook.run_code("1", context=context)


@pytest.mark.anyio
async def test_the_async_sdk(notebook):
    sandbox = await AsyncSandbox.connect(notebook.sandbox_id)
    context = await sandbox.create_code_context(language="bash")
    assert (await sandbox.run_code("pwd", context=context)).logs.stdout == ["/home/user\n"]
    await sandbox.restart_code_context(context)
    await sandbox.remove_code_context(context)
    assert context.id not in [each.id for each in await sandbox.list_code_contexts()]
