"""Tables that list some of a graph's nodes, such as those from `seeds` and `block`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hpcdiff.aliases import TableSource
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.tables.fields import Field

type NodeValues = TableSource | Mapping[object, float]

_NODE = Field("node", aliases=("id", "node id", "user", "user id", "name"), position=0)


def read_nodes(graph: Graph, source: TableSource | Iterable[object], what: str) -> np.ndarray:
    """The distinct nodes in a table's `node` column, or in a collection of ids."""
    from hpcdiff.io.tables.reader import read_table  # Its import is slow.

    given: Any = source
    is_table = isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")
    ids = read_table(given, [_NODE]).ids("node") if is_table else given
    return np.unique(graph.numbers(ids, what))


def read_node_values(graph: Graph, source: NodeValues, name: str, absent: float) -> np.ndarray:
    """Each node's number from a table of node,NAME, a dict or a pandas Series."""
    from hpcdiff.io.tables.reader import read_table

    given: Any = source
    is_series = hasattr(given, "items") and getattr(given, "ndim", 0) == 1
    if is_series or (isinstance(given, Mapping) and all(map(np.isscalar, given.values()))):
        given = {"node": list(given.keys()), name: [value for _, value in given.items()]}
    table = read_table(given, [_NODE, Field(name, "number", ("value",), position=1)])
    nodes, value = (
        graph.numbers(table.ids("node"), f"node with a {name}")[table["node"]],
        table[name],
    )
    table.require(np.isfinite(value) & (value >= 0), f"a {name} must be finite and not negative")
    values = np.full(graph.nodes, absent, np.float64)
    values[nodes[::-1]] = value[::-1]
    table.require(values[nodes] == value, f"this node has another {name} in an earlier row")
    return values
