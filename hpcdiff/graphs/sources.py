"""Graphs from files, tables, generators and other libraries, with their direction kept."""

import os
import re
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from hpcdiff.aliases import SparseMatrix, TableSource
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.generators import GENERATORS, generate_graph, names_generator, usage
from hpcdiff.graphs.graph import Graph
from hpcdiff.io.tables.fields import Field
from hpcdiff.io.tables.files import sample_lines, starts_with
from hpcdiff.progress import note

# News flows from the followee to the follower, whichever column comes first.
_ENDINGS = "", "id", "node", "node id", "user", "user id", "name"
_SOURCES = "source", "followee", "followed", "src", "from", "sender", "caller", "parent"
_TARGETS = "target", "follower", "dst", "to", "receiver", "recipient", "callee", "child"
_SOURCE_NAMES, _TARGET_NAMES = (
    [name + ending for ending in _ENDINGS for name in names] for names in (_SOURCES, _TARGETS)
)
EDGE_ENDS = (
    Field("source", aliases=(*_SOURCE_NAMES, "u", "node1"), position=0, space="node"),
    Field("target", aliases=(*_TARGET_NAMES, "v", "node2"), position=1, space="node"),
)
_VALUES = (
    Field("weight", "number", ("probability", "prob", "p"), True, position=2, blanks=True),
    Field("delay", "number", optional=True, position=3, blanks=True),
)
_SAYS_DIRECTED = re.compile(r"^[#%]\s*directed|followee", re.IGNORECASE)


@runtime_checkable
class Network(Protocol):
    """A NetworkX or igraph graph."""

    def is_directed(self) -> bool: ...


type GraphSource = Graph | Network | SparseMatrix | TableSource


@public
def load_graph(source: GraphSource, directed: bool | None = None, seed: int = 0) -> Graph:
    """A graph from an edge list (a file, a data frame or pairs), a name such as ring:100,
    a NetworkX or igraph graph, or a SciPy matrix whose entry (u, v) is the arc u → v.

    By default an edge list is undirected, a matrix is directed unless it is symmetric, and the
    rest keep their own direction. `directed=False` makes every arc run both ways.
    """
    library = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if isinstance(source, Graph):
        graph = source
    elif names_generator(source):
        graph = generate_graph(str(source), seed)
    elif "networkx" in library:
        graph = _from_networkx(source)
    elif "igraph" in library:
        graph = _from_igraph(source)
    elif "scipy" in library:
        graph = _from_matrix(source, directed)
    else:
        graph = _from_edge_list(source, directed)
    require(graph.directed or not directed, "this graph is undirected, so leave out `directed`")
    if graph.directed and directed is False:
        ends, values = (graph.source(), graph.target), graph.arc_values
        return Graph.from_edges(graph.nodes, *ends, directed=False, ids=graph.ids, values=values)
    return graph


def _from_edge_list(source: Any, directed: bool | None) -> Graph:
    # Generated graphs do without these slow imports.
    from hpcdiff.graphs.netinf import read_netinf_network
    from hpcdiff.io.tables.reader import read_table

    if isinstance(source, str | os.PathLike):
        path, made = Path(source), ", ".join(map(usage, GENERATORS))
        require(path.exists(), f"{path}: no such file. A graph is an edge list, or one of {made}")
        lines = sample_lines(path) if path.is_file() and not starts_with(path, b"PAR1") else []
        is_matrix = any(line.startswith("%%MatrixMarket") for line in lines[:1])
        require(not is_matrix, f"{path} is a Matrix Market file; pass scipy.io.mmread's matrix")
        if network := read_netinf_network(path, lines):
            return network
        if directed is None and any(map(_SAYS_DIRECTED.search, lines[:5])):
            note(f"{path} looks directed, but is read as undirected without --directed")
    if isinstance(source, np.ndarray) and source.ndim == 2:
        require(source.shape[1] <= 4, "an array lists edges; give a matrix as scipy.sparse")
    unreadable = ""
    try:
        table = read_table(source, (*EDGE_ENDS, *_VALUES))
    except HpcdiffError as error:
        # A third column may hold anything, such as a date; that matters only if it is used.
        table, unreadable = read_table(source, EDGE_ENDS), str(error)
    ids = table.ids("source")
    values = {field.name: table[field.name] for field in _VALUES if field.name in table}
    ends = table["source"], table["target"]
    graph = Graph.from_edges(len(ids), *ends, directed=bool(directed), ids=ids, values=values)
    return replace(graph, unreadable_values=unreadable)


def _distinct_ids(names: Iterable[object]) -> np.ndarray:
    ids = np.array(list(map(str, names)), dtype=object)
    require(len(set(ids)) == len(ids), "two of the graph's nodes have the same id as text")
    return ids


def _from_networkx(network: Any) -> Graph:
    number = {node: index for index, node in enumerate(network)}
    edges = list(network.edges(data=True))
    source, target = ([number[edge[end]] for edge in edges] for end in (0, 1))
    present = {name for edge in edges for name in edge[2]}
    values = {
        name: [edge[2].get(key) for edge in edges] for name, key in _value_keys(present).items()
    }
    ids, directed = _distinct_ids(number), network.is_directed()
    return Graph.from_edges(len(ids), source, target, directed=directed, ids=ids, values=values)


def _from_igraph(network: Any) -> Graph:
    ends = np.array(network.get_edgelist(), np.int64).reshape(-1, 2).T
    ids = _distinct_ids(network.vs["name"]) if "name" in network.vs.attributes() else None
    values = {name: network.es[key] for name, key in _value_keys(network.es.attributes()).items()}
    directed = network.is_directed()
    return Graph.from_edges(network.vcount(), *ends, directed=directed, ids=ids, values=values)


def _value_keys(attributes: Container[str]) -> dict[str, str]:
    """The edge attribute that holds each of our values."""
    return {
        field.name: key
        for field in _VALUES
        for key in reversed((field.name, *field.aliases))
        if key in attributes
    }


def _from_matrix(matrix: Any, directed: bool | None) -> Graph:
    rows, columns = matrix.shape
    require(rows == columns, f"an adjacency matrix must be square, not {rows} by {columns}")
    matrix = matrix.tocsr()
    directed = directed or (matrix != matrix.T).nnz > 0
    entries = matrix.tocoo()
    used = (entries.data != 0) & (directed | (entries.row <= entries.col))
    ends, values = (entries.row[used], entries.col[used]), {"weight": entries.data[used]}
    return Graph.from_edges(rows, *ends, directed=directed, values=values)
