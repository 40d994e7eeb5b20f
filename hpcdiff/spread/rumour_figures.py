"""Figures of the rumour model's results."""

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.plots.figure import figure
from hpcdiff.simulation.figures import draw_distribution, draw_means, point_label
from hpcdiff.simulation.results import Results
from hpcdiff.spread.rumour import never_told_limit

_RUNS_SHOWN = 20


def never_told(results: Results, output: PathLike) -> None:
    """The share that never hears, across the grid or over the runs of one point."""
    with figure(output, panel=(8, 4.8)) as axes:
        (draw_means if results.grid else draw_distribution)(axes, results, "never_told")
        draw_line = axes.axhline if "never told" in axes.get_ylabel() else axes.axvline
        for limit in sorted({round(never_told_limit(p["variant"]), 4) for p in results.points}):
            label = f"large complete graph: {limit}"
            draw_line(limit, color="0.4", linestyle="--" if limit < 0.25 else ":", label=label)
        axes.legend(fontsize="small")


def curves(results: Results, output: PathLike) -> None:
    """The three states over time, in the first runs of the first point."""
    require("steps" in results.tables, "this figure needs the table `steps`; record it")
    steps = next(results.blocks("steps", 0))
    nodes = steps["susceptible"][0] + steps["infected"][0]
    with figure(output) as axes:
        for run in range(min(_RUNS_SHOWN, steps["run"][-1] + 1)):
            rows = np.flatnonzero(steps["run"] == run)
            for number, state in enumerate(("susceptible", "infected", "removed")):
                time, share = steps["step"][rows] / nodes, steps[state][rows] / nodes
                label = None if run else state
                axes.plot(time, share, f"C{number}", lw=0.7, drawstyle="steps-post", label=label)
        axes.set(xlabel="draws / nodes", ylabel="share of nodes", title=point_label(results, 0))
        axes.legend()


FIGURES = {"never-told": never_told, "curves": curves}
