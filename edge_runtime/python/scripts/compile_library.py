"""Compiles the modules named on stdin. Only the guest's own interpreter can make its bytecode."""

import marshal
import sys

prefix = sys.stdin.readline().strip()
for path in sys.stdin.read().split():
    with open(path, "rb") as source, open(f"/tmp/{path.replace('/', ':')}", "wb") as compiled:
        code = compile(source.read(), f"{prefix}/{path}", "exec", dont_inherit=True)
        compiled.write(marshal.dumps(code))
