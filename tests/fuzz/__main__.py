"""Fuzzes one target, guided by coverage. It needs `pip install atheris`.

python -m tests.fuzz TARGET -max_total_time=300
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["router", "heavy_runtime", "workspace", "twolane_app", "h11"]
):
    from tests.fuzz.targets import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"Name a target: {', '.join(TARGETS)}.")
target, loop = TARGETS[sys.argv[1]], asyncio.new_event_loop()
folder = Path(tempfile.mkdtemp(prefix="twolane-fuzz-"))
(corpus := folder / "corpus").mkdir()
for number, seed in enumerate(target.seeds):
    (corpus / str(number)).write_bytes(seed)
spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
(folder / "words").write_text("".join(f'"{word}"\n' for word in spelled))
options = [f"-dict={folder}/words", f"-artifact_prefix={folder}/", "-timeout=20", *sys.argv[2:]]
atheris.Setup(
    [sys.argv[0], *options, str(corpus)], lambda data: loop.run_until_complete(target.check(data))
)
atheris.Fuzz()
