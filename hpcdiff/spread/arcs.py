"""A graph and its chances, in the form from which kernels draw live arcs."""

from typing import NamedTuple

import numpy as np

from hpcdiff._ext.spread import LANES, slice_weights, split_chances
from hpcdiff.aliases import ArrayLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.graph import Graph

_ROUNDING = 1e-4  # Weights that were written with few digits may sum to a little over 1.


class Arcs(NamedTuple):
    nodes: int
    offset: np.ndarray
    target: np.ndarray
    most: int  # the highest out-degree
    chance: float | None  # if all arcs share one
    # A row for each slot of time, with LANES more columns than there are arcs that differ.
    coarse: np.ndarray
    fine: np.ndarray
    slices: np.ndarray = np.zeros((0, 2), np.uint32)


def arc_chances(graph: Graph, p: float | str) -> float | np.ndarray:
    if p == "edge":
        return graph.values("weight")
    if p == "weighted-cascade":
        chance = 1 / np.maximum(graph.in_degree(), 1)
        return chance[0] if graph.is_complete else chance.astype(np.float32)[graph.target]
    return float(p)


def arc_delays(graph: Graph, delay: float | str) -> float | np.ndarray:
    return graph.values("delay") if delay == "edge" else float(delay)


def independent_arcs(graph: Graph, chance: ArrayLike) -> Arcs:
    """Each arc is live with its chance: one number, one for each arc, or (slots, arcs)."""
    chance = np.asarray(chance)
    rows = np.atleast_2d(chance) if chance.ndim else np.full((1, LANES), chance)
    shape = len(rows), rows.shape[1] + LANES
    coarse, fine = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    split_chances(_floats(rows), coarse, fine)
    most, shared = int(graph.out_degree().max()), None if chance.ndim else float(chance)
    return Arcs(graph.nodes, graph.offset, graph.target, most, shared, coarse, fine)


def threshold_arcs(graph: Graph, weight: ArrayLike) -> Arcs:
    """At most one arc into each node is live, chosen by weight."""
    graph = graph.stored()
    sums, slices = np.zeros(graph.nodes), np.empty((graph.arcs, 2), np.uint32)
    slice_weights(graph.target, _floats(np.broadcast_to(weight, graph.arcs)), sums, slices)
    require_weights(graph, sums)
    return independent_arcs(graph, 0.0)._replace(slices=slices)


def require_chances(chance: np.ndarray) -> None:
    valid = chance.min(initial=0) >= 0 and chance.max(initial=0) <= 1
    require(valid, "the probabilities of edges must be from 0 to 1")


def require_weights(graph: Graph, sums: np.ndarray) -> None:
    if sums.max() > 1 + _ROUNDING:
        raise HpcdiffError(
            f"the weights into node {graph.names(sums.argmax(keepdims=True))[0]!r} sum to "
            f"{sums.max():.5g}, but the linear threshold model allows at most 1; "
            "scale them down, or use --p weighted-cascade"
        )


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
