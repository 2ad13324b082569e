"""Starts the Python kernel. Any image's Python runs this, so it keeps to what 3.8 has."""

import importlib
import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
# Last, so that an image's own IPython is preferred.
sys.path[:] = [*(each for each in sys.path if each != here), here, f"{here}/library"]
try:
    importlib.import_module("IPython")
except Exception as error:
    sys.exit(f"The kernel needs Python 3.11 or later, or an image with its own IPython: {error!r}")
importlib.import_module("twolane_kernel.serving").serve(*map(int, sys.argv[1:]))
