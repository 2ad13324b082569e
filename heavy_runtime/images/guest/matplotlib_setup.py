"""Installs the figure backend and fills the font cache. Fails if the image has no matplotlib.

Any image's Python runs this, so it keeps to what 3.8 has.
"""

import importlib
import importlib.util
import os
import shutil
import sys


def main() -> None:
    matplotlib = importlib.util.find_spec("matplotlib")
    if matplotlib is None or matplotlib.origin is None:
        sys.exit(1)
    backend = os.path.join(os.path.dirname(__file__), "twolane_figures.py")
    # Beside matplotlib for a job that sets PYTHONPATH, and on PYTHONPATH for one that has a venv.
    for folder in (os.path.dirname(os.path.dirname(matplotlib.origin)), sys.argv[1]):
        os.makedirs(folder, exist_ok=True)
        shutil.copy(backend, folder)
    importlib.import_module("matplotlib.font_manager")


if __name__ == "__main__":
    main()
