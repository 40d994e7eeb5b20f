"""Figures of the Day Generating Model's sweeps."""

from hpcdiff.aliases import PathLike
from hpcdiff.gossip.figures import label_sizes
from hpcdiff.plots.figure import figure
from hpcdiff.simulation.figures import draw_distribution, draw_means, point_label, some
from hpcdiff.simulation.results import Results


def sizes(results: Results, output: PathLike) -> None:
    with figure(output, 1, 2) as (left, right):
        for point in some(len(results.points)):
            table = results.table("sizes", point)
            seen = table["mean"] > 0
            label = point_label(results, point) or None
            left.plot(table["size"][seen], table["mean"][seen], ".", label=label)
        label_sizes(left, "RPIs in a leader's day")
        (draw_means if results.grid else draw_distribution)(right, results, "rpis")


FIGURES = {"sizes": sizes}
