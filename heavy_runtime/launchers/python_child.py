"""Stands in for the main module's file when `multiprocessing` starts a new interpreter."""

import os
import runpy

_launcher = runpy.run_path(os.path.join(os.path.dirname(__file__), "python_launcher.py"))
globals().update(vars(_launcher["load_in_child"]()))
