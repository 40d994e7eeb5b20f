"""Graphs of NetworkX, igraph and SciPy, with their ids, values and direction."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph

# The names of an edge's values, ours first.
VALUE_NAMES = {
    "weight": ("weight", "probability", "prob", "p", "activation_prob", "influence", "value"),
    "delay": ("delay",),
}


def distinct_ids(names: Iterable[object]) -> np.ndarray:
    whole = (int(n) if isinstance(n, float) and n.is_integer() else n for n in names)
    ids = np.array(["" if name is None else str(name) for name in whole], dtype=object)
    require(all(ids), "some of the graph's nodes have a name and others have none")
    require("\0" not in "".join(ids), "the id of a node holds a NUL character")
    require(len(set(ids)) == len(ids), "two of the graph's nodes have the same id as text")
    return ids


def can_name_nodes(labels: Sequence[Any]) -> bool:
    return len({str(label) for label in labels if label not in (None, "")}) == len(labels)


def from_networkx(network: Any) -> Graph:
    number = {node: index for index, node in enumerate(network)}
    edges = list(network.edges(data=True))
    ends = [[number[edge[end]] for edge in edges] for end in (0, 1)]
    keys = _value_keys({name for edge in edges for name in edge[2]})
    values = {name: [edge[2].get(key) for edge in edges] for name, key in keys.items()}
    return _with_values(len(number), ends, network.is_directed(), distinct_ids(number), values)


def from_igraph(network: Any) -> Graph:
    """igraph keeps the names from NetworkX, GML and GraphML under other attributes."""
    ends = np.array(network.get_edgelist(), np.int64).reshape(-1, 2).T
    keys = [key for key in ("name", "_nx_name", "label", "id") if key in network.vs.attributes()]
    keys = [key for key in keys if key == "name" or can_name_nodes(network.vs[key])]
    ids = distinct_ids(network.vs[keys[0]]) if keys else None
    values = {name: network.es[key] for name, key in _value_keys(network.es.attributes()).items()}
    return _with_values(network.vcount(), ends, network.is_directed(), ids, values)


def _value_keys(attributes: Container[str]) -> dict[str, str]:
    """The edge attribute that holds each of our values."""
    return {name: k for name, keys in VALUE_NAMES.items() for k in keys[::-1] if k in attributes}


def _with_values(
    nodes: int, ends: Any, directed: bool, ids: np.ndarray | None, given: Mapping[str, list[Any]]
) -> Graph:
    """An attribute that is not numbers matters only if it is used."""
    values, unreadable = {}, ""
    for name, column in given.items():
        try:
            values[name] = np.array(column, np.float64).reshape(len(column))
        except TypeError, ValueError, OverflowError:
            unreadable = f"an edge's {name} is not a number"
    graph = Graph.from_edges(nodes, *ends, directed=directed, ids=ids, values=values)
    return replace(graph, unreadable_values=unreadable)


def from_matrix(matrix: Any, directed: bool | None) -> Graph:
    rows, columns = matrix.shape
    require(rows == columns, f"an adjacency matrix must be square, not {rows} by {columns}")
    matrix = matrix.tocsr()
    directed = directed or (matrix != matrix.T).nnz > 0
    entries = matrix.tocoo()
    used = (entries.data != 0) & (directed | (entries.row <= entries.col))
    ends, values = (entries.row[used], entries.col[used]), {"weight": entries.data[used]}
    return Graph.from_edges(rows, *ends, directed=directed, values=values)
