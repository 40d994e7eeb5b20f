"""The graph and the model on which nodes are picked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpcdiff.errors import require
from hpcdiff.graphs.generators import names_generator
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.graphs.sources import load_graph
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.spread.arcs import (
    Arcs,
    arc_chances,
    arc_delays,
    independent_arcs,
    require_chances,
    require_weights,
    threshold_arcs,
)
from hpcdiff.spread.node_tables import read_nodes


@dataclass(frozen=True)
class Process:
    graph: Graph
    model: str
    p: float | str
    horizon: float
    delay: np.ndarray  # one mean or one for each arc; empty unless asic has a deadline
    exponential: bool

    @cached_property
    def arcs(self) -> Arcs:
        arcs = threshold_arcs if self.model == "lt" else independent_arcs
        return arcs(self.graph, arc_chances(self.graph, self.p))

    @cached_property
    def degree(self) -> np.ndarray:
        return self.graph.out_degree()

    def report(self) -> dict[str, Any]:
        return {"model": self.model, "nodes": self.graph.nodes, "edges": self.graph.edges}


def load_process(values: Mapping[str, Any], world: World) -> Process:
    model, horizon = values["model"], values.get("horizon")
    p = "weighted-cascade" if values["p"] is None and model == "lt" else values["p"]
    require(values["graph"] is not None, "name a graph with --graph")
    require(p is not None, f"{model} needs p: a number, `edge` or `weighted-cascade`")
    for name in "delay", "delays":
        require(model == "asic" or values.get(name) is None, f"{name} needs --model asic")
    graph = _graph(values, world)
    if p == "edge":
        require_chances(graph.values("weight"))
    if model == "lt" and p == "edge":
        require_weights(graph, np.bincount(graph.target, graph.values("weight"), graph.nodes))
    elif model == "lt" and p != "weighted-cascade":
        require_weights(graph, p * graph.in_degree())
    delay = np.zeros(0)
    if model == "asic" and horizon is not None:
        given = 1.0 if values["delay"] is None else values["delay"]
        delay = np.ascontiguousarray(arc_delays(graph, given), np.float64)
        require(delay.min(initial=0) >= 0, "delays must be numbers that are not negative")
    horizon = math.inf if horizon is None else horizon
    return Process(graph, model, p, horizon, delay, values.get("delays") != "fixed")


def _graph(values: Mapping[str, Any], world: World) -> Graph:
    source = values["graph"]
    seed = values["seed"] if values["graph_seed"] is None else values["graph_seed"]
    reading = {each.name: values[each.name] for each in declared(GraphOptions)}

    def load() -> Graph:
        return load_graph(source, values["directed"], seed, **reading)

    on_each = isinstance(source, Graph) or names_generator(source)
    return (load() if on_each else world.on_root(load)).stored()


def candidate_mask(graph: Graph, candidates: Any, world: World) -> np.ndarray:
    allowed = np.full(graph.nodes, candidates is None)
    if candidates is not None:
        allowed[world.on_root(lambda: read_nodes(graph, candidates, "candidate"))] = True
    return allowed


def require_k(k: int, allowed: np.ndarray) -> None:
    require(k >= 1, f"k must be at least 1, not {k}")
    require(k <= allowed.sum(), f"k is {k:,}, but there are only {allowed.sum():,} candidates")


def most_on_a_host(world: World) -> int:
    """The same on every rank, so that all refuse work for want of memory, or none."""
    return max(world.allgather(len(world.gather_on_host(0))))
