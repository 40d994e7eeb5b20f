"""One look and one way of saving for every figure. Matplotlib loads only when one is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.outputs import as_figure, check_outputs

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
def new_figure(
    path: PathLike | None,
    panels: int = 1,
    columns: int = 3,
    size: tuple[float, float] = (5.2, 3.9),
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure and its panels, each of `size`, row by row. Then save it, given a `path`."""
    import matplotlib.figure
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    check_outputs((path, as_figure))
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(_STYLE):
        figure = matplotlib.figure.Figure((size[0] * columns, size[1] * rows), layout="constrained")
        FigureCanvasAgg(figure)
        yield figure, [figure.add_subplot(rows, columns, place + 1) for place in range(panels)]
        if path is not None:
            with atomic_path(path) as partial:
                figure.savefig(partial)
