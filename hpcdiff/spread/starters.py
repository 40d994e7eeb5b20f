"""Who starts a run, and who is taken out of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.graph import Graph
from hpcdiff.spread.node_tables import read_nodes


def _named(graph: Graph, values: Mapping[str, Any], name: str, what: str) -> np.ndarray | None:
    ids, table = values.get(name), values.get(f"{name}_file")
    require(ids is None or table is None, f"give {name} or {name}_file, not both")
    if ids is None:
        return None if table is None else read_nodes(graph, table, what)
    try:
        return graph.numbers(ids, what)
    except HpcdiffError as error:
        if len(ids) == 1 and Path(ids[0]).suffix in (".csv", ".tsv", ".txt", ".parquet"):
            raise HpcdiffError(f"{error}. For a file of nodes, use --{name}-file") from None
        raise


def removed_nodes(graph: Graph, values: Mapping[str, Any]) -> np.ndarray:
    nodes = _named(graph, values, "remove", "node to remove")
    return np.zeros(0, np.int32) if nodes is None else np.unique(nodes)


def arcs_left(graph: Graph, removed: np.ndarray) -> np.ndarray:
    """Whether each stored arc keeps both its ends."""
    stays = np.ones(graph.nodes, bool)
    stays[removed] = False
    return stays.repeat(graph.out_degree()) & stays[graph.target]


def starts(graph: Graph, values: Mapping[str, Any], removed: np.ndarray) -> dict[str, Any]:
    named = _named(graph, values, "start", "start node")
    if named is not None:
        chosen = values["starters"] or values["start_by"]
        require(not chosen, "start names the starters, so leave out starters and start_by")
        if len(removed) and len(both := np.intersect1d(named, removed)):
            raise HpcdiffError(f"{graph.names(both)[0]!r} cannot both start and be removed")
        return {"starters": named}
    count, left = values["starters"] or 1, graph.nodes - len(removed)
    require(count <= left, f"cannot start from {count} of {left} nodes")
    if values["start_by"] == "degree":
        degree = graph.out_degree()
        degree[removed] = -1
        return {"starters": np.argsort(-degree, kind="stable")[:count]}
    return {"random_starters": count}
