"""Figures of the two models' sweeps, and the parts that they share with gossip's other figures."""

from collections.abc import Mapping, Sequence

import numpy as np

from hpcdiff.aliases import ArrayLike, Axes, Figure, PathLike
from hpcdiff.gossip.topology import PUBLISHED_SHARES, TOPOLOGIES
from hpcdiff.plots.figure import new_figure
from hpcdiff.simulation.figures import draw_distribution, draw_means, point_label, some
from hpcdiff.simulation.results import Results

_SPELT_OUT = "star", "initial call + star", "star + node", "string", "star + strings", "other"
CLASS_NAMES = dict(zip(TOPOLOGIES, _SPELT_OUT, strict=True))


def day_sizes(results: Results, output: PathLike | None = None) -> Figure:
    with new_figure(output, 2) as (figure, (left, right)):
        for point in some(len(results.points)):
            table = results.table("sizes", point)
            seen = table["mean"] > 0
            label = point_label(results, point) or None
            left.plot(table["size"][seen], table["mean"][seen], ".", label=label)
        label_sizes(left, "RPIs in a leader's day")
        (draw_means if results.grid else draw_distribution)(right, results, "rpis")
    return figure


def tree_classes(results: Results, output: PathLike | None = None) -> Figure:
    shares = {}
    with new_figure(output, 2, size=(5.6, 4.6)) as (figure, (left, right)):
        for point in some(len(results.points))[:: 1 + (len(results.points) > 6)]:
            runs, label = results.table("runs", point, codes=True), point_label(results, point)
            counts = np.bincount(runs["topology"], minlength=len(TOPOLOGIES))
            shares[label or "simulation"] = counts / results.runs
            sizes, counts = np.unique(runs["size"], return_counts=True)
            right.plot(sizes, counts / results.runs, ".", label=label or None)
        draw_bars(left, TOPOLOGIES, {**shares, "published": list(PUBLISHED_SHARES.values())})
        left.set(xlabel="share of trees")
        label_sizes(right, "share of trees")
    return figure


def draw_bars(axes: Axes, names: Sequence[str], series: Mapping[str, ArrayLike]) -> None:
    """Groups of horizontal bars, the first name on top."""
    height = 0.8 / len(series)
    for place, (label, values) in enumerate(series.items()):
        offset = (place + 0.5) * height - 0.4
        axes.barh(np.arange(len(names)) + offset, np.array(values, float), height, label=label)
    axes.set_yticks(range(len(names)), [CLASS_NAMES.get(name, name) for name in names])
    axes.invert_yaxis()
    if len(series) > 1:
        axes.legend(fontsize="small")


def label_sizes(axes: Axes, counted: str, title: str | None = None) -> None:
    from matplotlib.ticker import LogFormatter, LogLocator, NullFormatter, StrMethodFormatter

    axes.set(xscale="log", yscale="log", xlabel="subscribers", ylabel=counted, title=title)
    low, high = axes.get_xlim()
    steps = range(1, 10) if high < 5 * low else (1, 2, 5) if high < 300 * low else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_minor_formatter(LogFormatter())
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")
