"""In the container: runs each case on stdin as `python main.py`, and prints what came of them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

results = {}
for name, case in json.load(sys.stdin).items():
    for path, text in case["files"].items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    command = ["python", "main.py", *case.get("args", [])]
    ended = subprocess.run(command, input=case.get("stdin", "").encode(), capture_output=True)
    streams = (stream.decode(errors="replace") for stream in (ended.stdout, ended.stderr))
    results[name] = [*streams, ended.returncode]
    for left in os.scandir():
        (shutil.rmtree if left.is_dir(follow_symlinks=False) else os.unlink)(left)
json.dump(results, sys.stdout)
