"""Figures of the Information Cascade Model's sweeps."""

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.gossip.figures import draw_bars, label_sizes
from hpcdiff.gossip.topology import PUBLISHED_SHARES, TOPOLOGIES
from hpcdiff.plots.figure import figure
from hpcdiff.simulation.figures import point_label, some
from hpcdiff.simulation.results import Results


def classes(results: Results, output: PathLike) -> None:
    shares = {}
    with figure(output, 1, 2, (5.6, 4.6)) as (left, right):
        for point in some(len(results.points))[:: 1 + (len(results.points) > 6)]:
            runs, label = results.table("runs", point, codes=True), point_label(results, point)
            counts = np.bincount(runs["topology"], minlength=len(TOPOLOGIES))
            shares[label or "simulation"] = counts / results.runs
            sizes, counts = np.unique(runs["size"], return_counts=True)
            right.plot(sizes, counts / results.runs, ".", label=label or None)
        draw_bars(left, TOPOLOGIES, {**shares, "published": list(PUBLISHED_SHARES.values())})
        left.set(xlabel="share of trees")
        label_sizes(right, "share of trees")


FIGURES = {"classes": classes}
