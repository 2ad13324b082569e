"""Links quickjs-rs's engine with our glue. All that we know of its insides is here and there.

Its exports cannot name a script, run one in sloppy mode or report a rejection that nobody handles.
So the glue also uses a few of its inner functions and fields, which hold for one exact build.
"""

import hashlib
from importlib.metadata import distribution
from pathlib import Path

import wasmtime

from edge_runtime.wasm.binary import Sort
from edge_runtime.wasm.linker import Export, link
from edge_runtime.wasm.module import CoreModule, Import

GLUE = Path(__file__).with_name("glue.wat")

STACK_BYTES = 1 << 20  # at the start of memory, so that overflowing it traps
OUTPUT_STATE = 0x120000
OUTPUT = 0x120080
OUTPUT_ROOM = 0x7F80
REPLY = 0x128000
REPLY_ROOM = 0x8000

_BINARY = "quickjs_rs/_guest.wasm"
_BUILD = "647ab11ae29cc6d39a6d17d3aa1e7a6a0b5fb9c44b4864475a18bc644f926050"
_INNER_FUNCTIONS = {
    "new_handle": 104,
    "JS_Call": 551,
    "JS_ExecutePendingJob": 572,
    "JS_DupContext": 664,
    "JS_MakeError": 741,
    "JS_Eval": 952,
    "js_execute_sync_module": 1219,
}
_WRAPPED = ("JS_MakeError", "js_execute_sync_module")
_GLUE_EXPORTS = ("run", "new_native", "settle")
_EXPORTS_FOR_BUILDING = (
    "qjs_alloc",
    "eval_code",
    "global_object",
    "set_prop",
    "get_string",
    "qjs_last_ptr",
    "qjs_last_len",
)


def linked_quickjs() -> bytes:
    binary = Path(str(distribution("quickjs-rs").locate_file(_BINARY))).read_bytes()
    if hashlib.sha256(binary).hexdigest() != _BUILD:
        raise RuntimeError("This is not the build of quickjs-rs that twolane pins. Reinstall it.")
    quickjs = CoreModule(binary)
    glue = CoreModule(bytes(wasmtime.wat2wasm(GLUE.read_text())))
    quickjs.memory_pages[0] += 1
    quickjs.exports |= {name: (Sort.FUNCTION, index) for name, index in _INNER_FUNCTIONS.items()}

    def resolve(_: CoreModule, wanted: Import) -> Export | None:
        provider = {"quickjs": quickjs, "env": glue}.get(wanted.module)
        return Export(provider, wanted.name) if provider else None

    exports = {name: Export(glue, name) for name in _GLUE_EXPORTS}
    exports |= {name: Export(quickjs, name) for name in _EXPORTS_FOR_BUILDING}
    wrappers = {Export(quickjs, name): Export(glue, name) for name in _WRAPPED}
    return link([quickjs, glue], resolve, exports, wrappers)
