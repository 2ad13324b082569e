"""A matplotlib backend that shows a figure by saving it where twolane looks for artifacts.

Any image's Python runs this, so it keeps to what 3.8 has.
"""

# mypy: disable-error-code="import-not-found, misc"

import itertools
import os

from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

FOLDER = "/workspace/.twolane-figures"


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        os.makedirs(FOLDER, exist_ok=True)
        for number in itertools.count(1):
            try:  # other processes of the job may be drawing too
                with open(f"{FOLDER}/figure-{number:03}.png", "xb") as file:
                    self.canvas.figure.savefig(file, format="png", bbox_inches="tight")
                return
            except FileExistsError:
                continue


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show(*, block: object = None) -> None:
    """Closes the figures too, as the user of a window would before the program went on."""
    for manager in sorted(Gcf.get_all_fig_managers(), key=lambda each: each.num):
        FigureManager.show(manager)
    Gcf.destroy_all()
