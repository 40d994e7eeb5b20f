"""One look and one way of saving for every figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hpcdiff.io.atomic import PathLike, atomic_path, check_figure_path

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 130,
}


def literal(text: object) -> str:
    """A user's text as a label: Matplotlib would read dollar signs as a formula."""
    return str(text).replace("$", r"\$")


@contextmanager
def figure(
    path: PathLike, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (5.2, 3.9)
) -> Iterator[Any]:
    """Yield the axes (a flat array when there are several), then save to `path`."""
    check_figure_path(path)
    with matplotlib.rc_context(_STYLE):
        canvas = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
        FigureCanvasAgg(canvas)
        axes = canvas.subplots(rows, columns, squeeze=False).ravel()
        yield axes[0] if len(axes) == 1 else axes
        with atomic_path(path) as partial:
            canvas.savefig(partial)
