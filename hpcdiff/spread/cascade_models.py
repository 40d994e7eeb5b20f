"""Independent cascades, in steps (IC) and continuous time (AsIC), and linear thresholds (LT)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from hpcdiff.graphs.graph import Graph
from hpcdiff.parameters import Parameter
from hpcdiff.simulation.model import Model
from hpcdiff.spread.arcs import arc_chances, arc_delays
from hpcdiff.spread.cascade_figures import FIGURES
from hpcdiff.spread.cascade_options import CHANCE, DELAYS, REMOVALS, STARTS
from hpcdiff.spread.cascades import OUTPUTS, Spread
from hpcdiff.spread.starters import arcs_left, removed_nodes, starts


def _prepare_ic(graph: Graph, values: Mapping[str, Any], **kind: Any) -> Spread:
    chance, removed = arc_chances(graph, values["p"]), removed_nodes(graph, values)
    if len(removed):
        graph = graph.stored()
        chance = chance * arcs_left(graph, removed)
    return Spread(
        graph,
        chance,
        horizon=math.inf if values["horizon"] is None else values["horizon"],
        bin_width=values["bin"],
        **starts(graph, values, removed),
        **kind,
    )


def _prepare_asic(graph: Graph, values: Mapping[str, Any]) -> Spread:
    delay = arc_delays(graph, values["delay"])
    return _prepare_ic(graph, values, delay=delay, exponential=values["delays"] == "exponential")


IC = Model(
    name="ic",
    summary="independent cascade, in steps",
    example="hpcdiff simulate ic --graph edges.txt --p 0.05 --start 0,107 --runs 1000 -o runs.csv",
    parameters=(
        CHANCE,
        *STARTS,
        *REMOVALS,
        Parameter("horizon", int, None, "the last step (default: none)", low=0),
        Parameter("bin", int, 1, "steps in each bin of a curve", low=1),
    ),
    prepare=_prepare_ic,
    outputs=OUTPUTS,
    figures=FIGURES,
    figure_records=("curve",),
)

ASIC = replace(
    IC,
    name="asic",
    summary="independent cascade, in continuous time",
    example="hpcdiff simulate asic --graph watts-strogatz:10000,10,0.1 --p 0.3 --delay 2 "
    "--horizon 30 -o runs.csv --save-cascades cascades.csv",
    parameters=(
        CHANCE,
        *DELAYS,
        *STARTS,
        *REMOVALS,
        Parameter("horizon", float, None, "the time at which a run stops (default: none)", low=0),
        Parameter("bin", float, 1.0, "the width of each bin of a curve", above=0),
    ),
    prepare=_prepare_asic,
)

_WEIGHT = (
    "the weight of an edge: a number, `edge` for each edge's own, or `weighted-cascade` for "
    "1 / the receiver's in-degree. Those into a node sum to at most 1"
)
LT = replace(
    IC,
    name="lt",
    summary="linear threshold, in steps",
    example="hpcdiff simulate lt --graph edges.txt --start-file seeds.csv --runs 1000 -o runs.csv",
    parameters=(replace(CHANCE, default="weighted-cascade", help=_WEIGHT), *IC.parameters[1:]),
    prepare=partial(_prepare_ic, thresholds=True),
)
