"""Figures of independent cascades."""

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import new_figure
from hpcdiff.simulation.figures import draw_distribution, draw_means, point_label, some
from hpcdiff.simulation.results import Results


def overview(results: Results, path: PathLike | None) -> Figure:
    """How far cascades go and, if the curve was recorded, how fast."""
    with new_figure(path, 1 + ("curve" in results.tables)) as (figure, panels):
        if results.grid:
            draw_means(panels[0], results, "share" if len(results.graphs) > 1 else "size")
        else:
            draw_distribution(panels[0], results, "size")
        if "curve" in results.tables:
            _draw_curves(panels[1], results)
    return figure


def curves(results: Results, path: PathLike | None) -> Figure:
    require("curve" in results.tables, 'this figure needs the curve: add record = ["curve"]')
    with new_figure(path) as (figure, (axes,)):
        _draw_curves(axes, results)
    return figure


def sizes(results: Results, path: PathLike | None) -> Figure:
    """The tail of the sizes, which is straight at the epidemic threshold."""
    with new_figure(path) as (figure, (axes,)):
        for point in some(len(results.points)):
            size, runs = np.unique(results.table("runs", point)["size"], return_counts=True)
            at_least = np.cumsum(runs[::-1])[::-1] / results.runs
            axes.loglog(size, at_least, drawstyle="steps-pre", label=point_label(results, point))
        axes.set(xlabel="size", ylabel="share of runs at least this large")
        _legend(axes, results)
    return figure


def _draw_curves(axes: Axes, results: Results) -> None:
    for point in some(len(results.points)):
        curve = results.table("curve", point)
        # The few runs that linger would squeeze the rest against the axis.
        bins = np.searchsorted(curve["total"].cumsum(), 0.998 * curve["total"].sum()) + 2
        curve = {name: column[:bins] for name, column in curve.items()}
        axes.plot(curve["time"], curve["new"], label=point_label(results, point))
        axes.fill_between(curve["time"], curve["low"], curve["high"], alpha=0.25, linewidth=0)
    axes.set(xlabel="time", ylabel="newly reached in a bin, with 95% interval")
    _legend(axes, results)


def _legend(axes: Axes, results: Results) -> None:
    if len(results.points) > 1:
        axes.legend(fontsize="x-small")


FIGURES = {"overview": overview, "curves": curves, "sizes": sizes}
