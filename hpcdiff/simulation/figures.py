"""Figures of a sweep's results: the model's own, or one that suits any model."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.parameters import known_name
from hpcdiff.plots.figure import figure as new_figure
from hpcdiff.plots.figure import literal
from hpcdiff.simulation.model import MODELS, find_model
from hpcdiff.simulation.results import Results, read_results

MOST_LINES = 10


def draw(path: PathLike | Results, output: PathLike, figure: str | None = None) -> None:
    """Draw the named figure, or the model's first."""
    if not isinstance(path, Results):
        with read_results(path) as results:
            return draw(results, output, figure)
    figures = figures_of(path.model)
    figures[known_name(figure or next(iter(figures)), figures, "figure")](path, output)


def figures_of(model: str) -> dict[str, Callable[[Results, PathLike], None]]:
    module = find_model(model).figures if model in MODELS else None
    return {**(importlib.import_module(module).FIGURES if module else {}), "measures": measures}


def measures(results: Results, output: PathLike) -> None:
    """Each measure's mean across the grid, or its distribution if there is one point."""
    names = [name for name in results.columns("runs")[1:] if name not in results.labels][:6]
    columns = min(3, len(names))
    with new_figure(output, -(-len(names) // columns), columns) as axes:
        panels = np.atleast_1d(axes)
        for panel, name in zip(panels, names, strict=False):
            (draw_means if results.grid else draw_distribution)(panel, results, name)
        for panel in panels[len(names) :]:
            panel.set_visible(False)


def point_label(results: Results, point: int, without: str | None = None) -> str:
    values = results.points[point]
    names = [name for name, axis in results.grid.items() if name != without and len(axis) > 1]
    return literal(
        ", ".join(
            str(values[name]) if isinstance(values[name], str) else f"{name} = {values[name]}"
            for name in names
        )
    )


def some(count: int) -> list[int]:
    """As many of `count` lines as a reader can tell apart, evenly spread."""
    return np.linspace(0, count - 1, min(count, MOST_LINES)).round().astype(int).tolist()


def draw_means(axes: Any, results: Results, measure: str) -> None:
    """Means and their 95% intervals along the longest axis, numeric ones first."""
    summary = results.summary()
    across = max(results.grid, key=lambda name: _merit(summary[name]))
    shape = [len(axis) for axis in results.grid.values()]
    lines = np.moveaxis(
        np.arange(len(results.points)).reshape(shape), list(results.grid).index(across), -1
    )
    lines = lines.reshape(-1, len(results.grid[across]))
    numeric = summary[across].dtype.kind in "if"
    for points in lines[some(len(lines))]:
        points = points[np.argsort(summary[across][points])] if numeric else points
        x, label = summary[across][points], point_label(results, points[0], across)
        mean, low, high = (summary[f"{measure}_{part}"][points] for part in ("mean", "low", "high"))
        if numeric:
            axes.plot(x, mean, ".-", label=label)
            axes.fill_between(x, low, high, alpha=0.25, linewidth=0)
        else:
            axes.errorbar(mean, list(map(literal, x)), xerr=high - mean, fmt="o", label=label)
    labels = across.replace("_", " "), f"mean {measure.replace('_', ' ')}, with 95% interval"
    axes.set(xlabel=labels[not numeric], ylabel=labels[numeric])
    if numeric and x[0] > 0 and x[-1] > 8 * np.median(x):
        axes.set_xscale("log")
    if len(lines) > 1:
        title = f"{MOST_LINES} of {len(lines)} lines" if len(lines) > MOST_LINES else None
        axes.legend(fontsize="small", title=title)


def _merit(values: np.ndarray) -> tuple[bool, bool, int]:
    distinct = len(set(values.tolist()))
    return distinct > 1, values.dtype.kind in "if", distinct


def draw_distribution(axes: Any, results: Results, measure: str) -> None:
    values = results[measure].astype(np.float64)
    values = values[np.isfinite(values)]
    bins: Any = 50
    if len(values) and (values == values.round()).all():  # Whole numbers must not straddle bins.
        width = np.ceil((np.ptp(values) + 1) / 50)
        bins = np.arange(values.min() - 0.5, values.max() + width, width)
    counts = axes.hist(values, bins)[0]
    if counts.max() > len(values) / 2:  # Runs that die at once would hide the rest.
        axes.set_yscale("log")
    axes.set(xlabel=measure.replace("_", " "), ylabel="runs")
