"""Runs inside a container: each case from standard input under Node, in an empty workspace."""

import json
import os
import subprocess
import sys
from pathlib import Path


def run(case):
    subprocess.run("chmod -R u+rwx . && find . /tmp -mindepth 1 -delete", shell=True, check=True)
    for path, text in {**case["files"], "main.js": case["code"]}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    ran = subprocess.run(
        ["node", "main.js", "first", "--second"],
        input=case["stdin"].encode(),
        capture_output=True,
        env=os.environ | {"USER": "user", "NODE_NO_WARNINGS": "1"},
        timeout=60,
    )
    files = [path for path in Path().rglob("*") if path.is_file() and not path.is_symlink()]
    return {
        "stdout": ran.stdout.decode(errors="replace"),
        "stderr": ran.stderr.decode(errors="replace"),
        "exit_code": ran.returncode,
        "files": {str(path): path.read_bytes().hex() for path in files},
    }


json.dump({name: run(case) for name, case in json.load(sys.stdin).items()}, sys.stdout)
