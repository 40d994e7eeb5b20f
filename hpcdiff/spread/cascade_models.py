"""The independent cascade model, in steps (IC) and in continuous time (AsIC)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.parameters import Parameter
from hpcdiff.simulation.model import Model
from hpcdiff.spread.cascade_figures import FIGURES
from hpcdiff.spread.cascades import OUTPUTS, Spread

_P = Parameter(
    "p",
    float,
    None,
    "the chance that an edge passes it on: a number, `edge` for each edge's weight, "
    "or `weighted-cascade` for 1 / the receiver's in-degree",
    low=0,
    high=1,
    choices=("edge", "weighted-cascade"),
    required=True,
)
STARTS = (
    Parameter("start", list, None, "ids of the nodes that start every run"),
    Parameter("starters", int, None, "how many nodes start, if none is named (default: 1)", low=1),
    Parameter(
        "start_by",
        str,
        None,
        "draw them afresh for each run, or take those of highest out-degree (default: random)",
        choices=("random", "degree"),
    ),
)


def _probability(graph: Graph, p: float | str) -> float | np.ndarray:
    if p == "edge":
        return graph.values("weight")
    if p == "weighted-cascade":
        chance = 1 / np.maximum(graph.in_degree(), 1)
        return chance[0] if graph.is_complete else chance.astype(np.float32)[graph.target]
    return float(p)


def starts(graph: Graph, values: Mapping[str, Any]) -> dict[str, Any]:
    if values["start"] is not None:
        chosen = values["starters"] or values["start_by"]
        require(not chosen, "start names the starters, so leave out starters and start_by")
        return {"starters": graph.numbers(values["start"], "start node")}
    count = values["starters"] or 1
    require(count <= graph.nodes, f"cannot start from {count} of {graph.nodes} nodes")
    if values["start_by"] == "degree":
        return {"starters": np.argsort(-graph.out_degree(), kind="stable")[:count]}
    return {"random_starters": count}


def _prepare_ic(graph: Graph, values: Mapping[str, Any], **timing: Any) -> Spread:
    return Spread(
        graph,
        _probability(graph, values["p"]),
        horizon=math.inf if values["horizon"] is None else values["horizon"],
        bin_width=values["bin"],
        **starts(graph, values),
        **timing,
    )


def _prepare_asic(graph: Graph, values: Mapping[str, Any]) -> Spread:
    delay = graph.values("delay") if values["delay"] == "edge" else values["delay"]
    return _prepare_ic(graph, values, delay=delay, exponential=values["delays"] == "exponential")


IC = Model(
    name="ic",
    summary="independent cascade, in steps",
    example="hpcdiff simulate ic --graph edges.txt --p 0.05 --start 0,107 --runs 1000 -o runs.csv",
    parameters=(
        _P,
        *STARTS,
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
        _P,
        Parameter(
            "delay",
            float,
            1.0,
            "the mean time that an edge takes (1 / its rate), or `edge` for each edge's delay",
            low=0,
            choices=("edge",),
        ),
        Parameter(
            "delays", str, "exponential", "how delays vary", choices=("exponential", "fixed")
        ),
        *STARTS,
        Parameter("horizon", float, None, "the time at which a run stops (default: none)", low=0),
        Parameter("bin", float, 1.0, "the width of each bin of a curve", above=0),
    ),
    prepare=_prepare_asic,
)
