"""Figures of a sweep's results: the model's own, or one that suits any model."""

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.parameters import known_name
from hpcdiff.plots.figure import literal, new_figure
from hpcdiff.simulation.model import MODELS, Draw
from hpcdiff.simulation.results import Results, read_results

MOST_LINES = 10


def draw(
    results: Results | PathLike, path: PathLike | None = None, figure: str | None = None
) -> Figure:
    """Draw the named figure, or the model's first."""
    if not isinstance(results, Results):
        with read_results(results) as stored:
            return draw(stored, path, figure)
    figures = figures_of(results.model)
    return figures[known_name(figure or next(iter(figures)), figures, "figure")](results, path)


def figures_of(model: str) -> dict[str, Draw]:
    return {**(MODELS[model]().figures if model in MODELS else {}), "measures": measures}


def measures(results: Results, path: PathLike | None) -> Figure:
    """Each measure's mean across the grid, or its distribution if there is one point."""
    names = [name for name in results.columns("runs")[1:] if name not in results.labels][:6]
    with new_figure(path, len(names)) as (figure, panels):
        for axes, name in zip(panels, names, strict=True):
            (draw_means if results.grid else draw_distribution)(axes, results, name)
    return figure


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


def draw_means(axes: Axes, results: Results, measure: str) -> None:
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


def draw_distribution(axes: Axes, results: Results, measure: str) -> None:
    values = results[measure].astype(np.float64)
    values = values[np.isfinite(values)]
    bins: int | list[float] = 50
    if len(values) and (values == values.round()).all():  # Whole numbers must not straddle bins.
        width = np.ceil((np.ptp(values) + 1) / 50)
        bins = np.arange(values.min() - 0.5, values.max() + width, width).tolist()
    counts = axes.hist(values, bins)[0]
    if np.max(counts) > len(values) / 2:  # Runs that die at once would hide the rest.
        axes.set_yscale("log")
    axes.set(xlabel=measure.replace("_", " "), ylabel="runs")
