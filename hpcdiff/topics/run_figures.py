"""Figures of the topics model's results: the map of regimes, and those of a single run."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import figure, literal
from hpcdiff.simulation.figures import some
from hpcdiff.simulation.results import Results
from hpcdiff.topics.analysis import analyse_topics
from hpcdiff.topics.figures import OF_ALL, OF_EACH, plot_topics
from hpcdiff.topics.model import REGIMES

_COLOURS = "#8fb8de", "#d9d9d9", "#d1495b", "#edae49"


def overview(results: Results, output: PathLike) -> None:
    if len(results.points) > 1:
        regimes(results, output)
    else:
        _first_run("overview", results, output)


def _first_run(name: str, results: Results, output: PathLike) -> None:
    plot_topics(analyse_topics(results), output, name)


def regimes(results: Results, output: PathLike) -> None:
    """The commonest regime over the two longest axes, in a row for each value of the others."""
    require(results.grid, "a map of regimes needs a sweep, such as jobs/topics.toml")
    names, shape = list(results.grid), [len(axis) for axis in results.grid.values()]
    axes_shown = sorted(sorted(range(len(names)), key=lambda axis: -shape[axis])[:2])
    up, across = [None, *(names[axis] for axis in axes_shown)][-2:]
    points = np.arange(len(results.points)).reshape(shape)
    points = np.moveaxis(points, axes_shown, range(-len(axes_shown), 0))
    points = points.reshape(-1, len(results.grid[up]) if up else 1, shape[axes_shown[-1]])
    summary = results.summary()
    regime = np.argmax([summary[f"regime_{name}_mean"] for name in REGIMES], axis=0)
    layers = points[some(len(points))]
    top_ratio = np.nanmax(np.append(summary["peak_ratio_mean"], 10))
    with figure(output, len(layers), 2, (5.8, 4.6)) as panels:
        for (left, right), layer in zip(panels.reshape(-1, 2), layers, strict=True):
            style = {"origin": "lower", "aspect": "auto"}
            colours = ListedColormap(_COLOURS)
            left.imshow(regime[layer], cmap=colours, vmin=-0.5, vmax=len(REGIMES) - 0.5, **style)
            image = right.imshow(
                summary["peak_ratio_mean"][layer], norm=LogNorm(1, top_ratio), **style
            )
            right.figure.colorbar(image, ax=right, label="top peak / median peak")
            if len(points) > 1:
                values = results.points[layer[0, 0]]
                others = [f"{name} = {values[name]}" for name in names if name not in (up, across)]
                left.set_title(literal(", ".join(others)))
            for panel in left, right:
                _label_axis(panel.xaxis, results, across)
                _label_axis(panel.yaxis, results, up)
        keys = [Patch(color=c, label=name) for c, name in zip(_COLOURS, REGIMES, strict=True)]
        panels[0].figure.legend(handles=keys, loc="outside upper left", ncols=len(keys))


def _label_axis(axis: Any, results: Results, name: str | None) -> None:
    values = results.grid[name] if name else []
    places = range(0, len(values), 1 + len(values) // 9)
    labels = [f"{v:.3g}" if isinstance(v, float) else literal(v) for v in values]
    axis.set_ticks(places, [labels[place] for place in places], fontsize="small")
    axis.set_label_text((name or "").replace("_", " "))


FIGURES = {
    "overview": overview,
    "regimes": regimes,
    **{name: partial(_first_run, name) for name in (*OF_ALL, *OF_EACH)},
}
