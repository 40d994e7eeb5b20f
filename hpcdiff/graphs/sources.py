"""Graphs from files, tables, generators and other libraries, with their direction kept."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from hpcdiff.aliases import SparseMatrix, TableSource
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.graphs.generators import GENERATORS, generate_graph, names_generator, usage
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.libraries import from_igraph, from_matrix, from_networkx
from hpcdiff.graphs.options import GraphOptions


@runtime_checkable
class Network(Protocol):
    """A NetworkX or igraph graph."""

    def is_directed(self) -> bool: ...


type GraphSource = Graph | Network | SparseMatrix | TableSource


@public
def load_graph(
    source: GraphSource, directed: bool | None = None, seed: int = 0, **options: object
) -> Graph:
    """A graph from a file, an edge list (a data frame or pairs), a name such as ring:100,
    a NetworkX or igraph graph, or a SciPy matrix whose entry (u, v) is the arc u → v.

    By default an edge list is undirected unless it says otherwise, a matrix is directed unless it
    is symmetric, and the rest keep their own direction. `directed=False` makes every arc run both
    ways. The options are those of GraphOptions, such as `source_column`.
    """
    reading = GraphOptions.of(options)
    library = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if isinstance(source, Graph):
        graph = source
    elif names_generator(source):
        graph = generate_graph(str(source), seed)
    elif "networkx" in library:
        graph = from_networkx(source)
    elif "igraph" in library:
        graph = from_igraph(source)
    elif "scipy" in library:
        graph = from_matrix(source, directed)
    else:
        graph = _read(source, directed, reading)
    require(graph.directed or not directed, "this graph is undirected, so leave out `directed`")
    if graph.directed and directed is False:
        ends, values = (graph.source(), graph.target), graph.arc_values
        both = Graph.from_edges(graph.nodes, *ends, directed=False, ids=graph.ids, values=values)
        report = Counter(both.report)
        report.update(graph.report)
        return replace(both, report=dict(report), unreadable_values=graph.unreadable_values)
    return graph


def _read(source: Any, directed: bool | None, options: GraphOptions) -> Graph:
    # Generated graphs do without these slow imports.
    from hpcdiff.graphs.edge_lists import read_edge_list, read_matrix
    from hpcdiff.graphs.files import read_standard, standard_format
    from hpcdiff.graphs.netinf import read_netinf_network
    from hpcdiff.io.tables.batches import is_parquet
    from hpcdiff.io.tables.files import as_paths, sample_lines

    if isinstance(source, str | os.PathLike):
        made = ", ".join(map(usage, GENERATORS))
        exists = source == "-" or Path(source).exists()
        require(exists, f"{source}: no such file. A graph is a file, or one of {made}")
    if isinstance(source, np.ndarray) and source.ndim == 2:
        require(source.shape[1] <= 4, "an array lists edges; give a matrix as scipy.sparse")
    paths, form = as_paths(source) or [], options.graph_format
    if len(paths) != 1 or is_parquet(path := paths[0]):
        require(form in (None, "edges"), f"a graph in the format {form} is one text file")
        return read_edge_list(source, directed, options, [])
    sample = sample_lines(path, options)
    if form == "matrix":
        return read_matrix(path, directed, options, sample)
    if form not in ("edges", "netinf") and (standard := form or standard_format(sample)):
        return read_standard(path, standard, options)
    network = None if form == "edges" else read_netinf_network(path, options, sample)
    return network or read_edge_list(path, directed, options, sample)
