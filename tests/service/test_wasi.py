import asyncio
import base64

import pytest
import wasmtime

from tests.support.service import new_name
from twolane import Status

pytestmark = pytest.mark.anyio

IMPORTS = {
    "args_get": "i32 i32",
    "args_sizes_get": "i32 i32",
    "environ_get": "i32 i32",
    "environ_sizes_get": "i32 i32",
    "fd_read": "i32 i32 i32 i32",
    "fd_write": "i32 i32 i32 i32",
    "fd_readdir": "i32 i32 i32 i64 i32",
    "path_open": "i32 i32 i32 i32 i32 i64 i64 i32 i32",
    "poll_oneoff": "i32 i32 i32 i32",
    "random_get": "i32 i32",
}
# Address 0 holds a vector, 8 a result, 100 a path and 1024 a buffer.
ROUTINES = """
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func $result (result i32) (i32.load (i32.const 8)))
  (func $aim (param i32)
    (i32.store (i32.const 0) (i32.const 1024)) (i32.store (i32.const 4) (local.get 0)))
  (func $write (param $fd i32) (param $length i32) (call $aim (local.get $length))
    (drop (call $fd_write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func $read (param $fd i32) (result i32) (call $aim (i32.const 9000))
    (drop (call $fd_read (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))) (call $result))
  (func $open (param $length i32) (param $create i32) (result i32) (local $error i32)
    (local.set $error (call $path_open (i32.const 3) (i32.const 1) (i32.const 100)
      (local.get $length) (local.get $create) (i64.const 66) (i64.const 0)
      (i32.const 0) (i32.const 8)))
    (if (local.get $error) (then (call $exit (local.get $error))))
    (call $result))
"""


def module(start, path=""):
    imports = "".join(
        f'(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {types}) (result i32)))'
        for name, types in IMPORTS.items()
    )
    data = f'(data (i32.const 100) "{path}")'
    text = f'(module {imports} {ROUTINES} {data} (func $start (export "_start") {start}))'
    return bytes(wasmtime.wat2wasm(text))


def job(binary, **fields):
    return {"language": "wasm", "code": base64.b64encode(binary).decode(), **fields}


async def test_a_command_gets_its_arguments_environment_and_stdin(client):
    strings = """
      (drop (call ${0}_sizes_get (i32.const 20) (i32.const 24)))
      (drop (call ${0}_get (i32.const 200) (i32.const 1024)))
      (call $write (i32.const {1}) (i32.load (i32.const 24)))"""
    start = strings.format("args", 1) + strings.format("environ", 2)
    start += "(call $write (i32.const 1) (call $read (i32.const 0))) (call $exit (i32.const 3))"
    result = await client.run(job(module(start), args=["é"], env={"A": "1"}, stdin="in"))
    assert (result.lane, result.exit_code, result.stdout) == ("edge", 3, "main.wasm\0é\0in")
    assert "\0A=1\0" in result.stderr


async def test_a_command_in_the_workspace_reads_lists_and_writes_it(client, name):
    start = """
      (call $write (call $open (i32.const 3) (i32.const 1))
        (call $read (call $open (i32.const 2) (i32.const 0))))
      (call $write (call $open (i32.const 4) (i32.const 1))
        (call $read (call $open (i32.const 2) (i32.const 0))))
      (drop (call $fd_readdir (i32.const 4) (i32.const 1024) (i32.const 900)
        (i64.const 0) (i32.const 8)))
      (call $write (i32.const 1) (call $result))"""
    workspace = client.workspace(name)
    await workspace.write("tool.wasm", module(start, "abcd"))
    await workspace.write("ab", "contents")
    result = await client.run(language="wasm", file="tool.wasm", workspace=name)
    assert [change.path for change in result.commit.changes] == ["abc", "abcd"]
    assert await workspace.read("abcd") == b"contents"
    assert "tool.wasm" in result.stdout


SLEEP = """(i64.store (i32.const 224) (i64.const {}))
  (drop (call $poll_oneoff (i32.const 200) (i32.const 300) (i32.const 1) (i32.const 8)))"""


@pytest.mark.parametrize(
    ("start", "limits", "status", "exit_code"),
    [
        ("(loop (br 0))", {"cpu_ms": 300}, Status.CPU_EXCEEDED, None),
        (SLEEP.format(300_000_000), {"cpu_ms": 100}, Status.SUCCEEDED, 0),
        (SLEEP.format(10**15), {"timeout_s": 0.2}, Status.TIMED_OUT, None),
        ("(loop (drop (memory.grow (i32.const 100))) (br 0))", {}, Status.OUT_OF_MEMORY, None),
        ("(call $start)", {}, Status.FAILED, 134),
        ("unreachable", {}, Status.FAILED, 134),
        ("(drop (call $random_get (i32.const 65000) (i32.const -1)))", {}, Status.FAILED, 134),
        ("(call $write (i32.const 1) (i32.const -1))", {}, Status.FAILED, 134),
        ("(drop (call $open (i32.const 6) (i32.const 0)))", {}, Status.FAILED, 44),
        ("(drop (call $open (i32.const 0) (i32.const 0)))", {}, Status.FAILED, 44),
    ],
)
async def test_each_way_of_ending_and_it_never_moves(client, start, limits, status, exit_code):
    result = await client.run(job(module(start, "../etc"), limits=limits))
    assert (result.status, result.exit_code, result.lane) == (status, exit_code, "edge")


@pytest.mark.parametrize(
    ("binary", "words"),
    [
        (b"hello", "not Wasm"),
        (b"\0asm\1\0\0\0\1\x7f", "cannot be compiled"),
        (wasmtime.wat2wasm("(component)"), "component"),
        (wasmtime.wat2wasm("(module)"), "_start"),
        (wasmtime.wat2wasm('(module (memory 1) (func (export "_start")))'), "memory"),
        (wasmtime.wat2wasm('(module (import "env" "f" (func)))'), "env.f"),
        (
            wasmtime.wat2wasm('(module (import "wasi_snapshot_preview1" "fd_read" (func)))'),
            "fd_read",
        ),
    ],
)
async def test_what_is_not_a_command_is_rejected_with_the_cause(client, binary, words):
    result = await client.run(job(binary))
    assert (result.status, result.error.code) == (Status.REJECTED, "invalid_wasm")
    assert words in result.error.message


async def test_many_jobs_that_need_one_new_module_all_run(client):
    start = "(drop (call $random_get (i32.const 1024) (i32.const 16)))"
    binary = module(f"{start} (call $write (i32.const 1) (i32.const 16))", new_name())
    results = await asyncio.gather(*(client.run(job(binary)) for _ in range(20)))
    assert len({result.stdout_base64 or result.stdout for result in results}) == 20


async def test_a_start_section_gets_no_memory_beyond_the_limit(client):
    text = """(module (memory (export "memory") 1) (func (export "_start")) (start $grow)
      (func $grow (if (i32.ne (memory.grow (i32.const 5000)) (i32.const -1))
        (then unreachable))))"""
    assert (await client.run(job(wasmtime.wat2wasm(text)))).status is Status.SUCCEEDED
