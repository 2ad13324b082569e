"""Takes the inventory in the edge's bare interpreter, with the library in the working directory."""

import os
import select
import sys


def refuse(*_):
    raise OSError("the host would end the survey here")


select.poll = os.confstr = os.sysconf = os.uname = refuse
sys.dont_write_bytecode = True
sys.path[:] = ["/workspace"]
sys.prefix = sys.exec_prefix = sys.base_prefix = sys.base_exec_prefix = "/workspace"
for name, module in sys.modules.items():
    if "__path__" in vars(module):
        module.__path__ = [f"/workspace/{name.replace('.', '/')}"]
__import__("inventory")
