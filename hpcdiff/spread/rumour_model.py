"""The rumour model's parameters, tables and figures."""

import numpy as np

from hpcdiff.aliases import Figure, PathLike
from hpcdiff.errors import require
from hpcdiff.parameters import Parameter
from hpcdiff.plots.figure import new_figure
from hpcdiff.simulation.figures import draw_distribution, draw_means, point_label
from hpcdiff.simulation.model import Model, Table, Total
from hpcdiff.simulation.results import Results
from hpcdiff.spread.cascade_options import REMOVALS, STARTS
from hpcdiff.spread.rumour import MEETINGS, Rumours, never_told_limit

_RUNS_SHOWN = 20


def never_told(results: Results, path: PathLike | None) -> Figure:
    """The share that never hears, across the grid or over the runs of one point."""
    with new_figure(path, size=(8, 4.8)) as (figure, (axes,)):
        (draw_means if results.grid else draw_distribution)(axes, results, "never_told")
        draw_line = axes.axhline if "never told" in axes.get_ylabel() else axes.axvline
        for limit in sorted({round(never_told_limit(p["variant"]), 4) for p in results.points}):
            label = f"large complete graph: {limit}"
            draw_line(limit, color="0.4", linestyle="--" if limit < 0.25 else ":", label=label)
        axes.legend(fontsize="small")
    return figure


def curves(results: Results, path: PathLike | None) -> Figure:
    """The three states over time, in the first runs of the first point."""
    require("steps" in results.tables, "this figure needs the table `steps`; record it")
    steps = next(results.blocks("steps", 0))
    nodes = steps["susceptible"][0] + steps["infected"][0]
    with new_figure(path) as (figure, (axes,)):
        for run in range(min(_RUNS_SHOWN, steps["run"][-1] + 1)):
            rows = np.flatnonzero(steps["run"] == run)
            for number, state in enumerate(("susceptible", "infected", "removed")):
                time, share = steps["step"][rows] / nodes, steps[state][rows] / nodes
                label = None if run else state
                axes.plot(time, share, f"C{number}", lw=0.7, drawstyle="steps-post", label=label)
        axes.set(xlabel="draws / nodes", ylabel="share of nodes", title=point_label(results, 0))
        axes.legend()
    return figure


RUMOUR = Model(
    name="rumour",
    summary="a rumour whose tellers lose interest",
    example="hpcdiff simulate rumour --graph complete:10000 --runs 1000 -o runs.csv",
    parameters=(
        Parameter(
            "variant",
            str,
            "talk",
            "who stops when a teller meets a teller: the listener, the teller, both with "
            "chance 1/2, or both",
            choices=tuple(MEETINGS),
        ),
        *STARTS,
        *REMOVALS,
    ),
    prepare=Rumours,
    outputs={
        "steps": Table("each run's susceptible, infected and removed nodes after every change"),
        "reach": Total("each node's chance of hearing", "node", "probability", indicator=True),
    },
    figures={"never-told": never_told, "curves": curves},
)
