"""Whether the inferred network makes cascades like the real ones."""

import numpy as np

from hpcdiff.aliases import Figure, PathLike
from hpcdiff.plots.figure import new_figure


def draw_sizes(held_out: np.ndarray, simulated: np.ndarray, path: PathLike | None) -> Figure:
    with new_figure(path) as (figure, (axes,)):
        for name, sizes in ("Held out", held_out), ("Simulated from their starters", simulated):
            size, count = np.unique(sizes, return_counts=True)
            share, label = count[::-1].cumsum()[::-1] / len(sizes), f"{name}: {sizes.mean():.3g}"
            axes.step(size, share, where="pre", marker="." if len(size) < 30 else "", label=label)
        axes.set(xscale="log", yscale="log", xlabel="Nodes reached")
        axes.set(ylabel="Share of cascades at least this large")
        axes.legend(title="Mean size", loc="lower left", alignment="left")
    return figure
