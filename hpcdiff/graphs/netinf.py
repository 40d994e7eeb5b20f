"""NetInf's and InfoPath's networks: `id,name` lines, an empty line, then `source,target…`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.io.formats.line_formats import (
    LineFile,
    detect_line_format,
    names_a_node,
    node_names,
    split_node_list,
)


def read_netinf_network(path: Path, options: GraphOptions, sample: list[str]) -> Graph | None:
    """The directed graph, or None if this is another kind of file, such as a CSV with a gap."""
    file, named = (
        detect_line_format(path, sample, options, ["netinf"], names_a_node),
        options.graph_format,
    )
    if file is None and not named:
        return None
    file = file or LineFile(path, "netinf", options)
    nodes, lines = split_node_list(file)
    number = {text.partition(",")[0].strip(): index for index, (_, text) in enumerate(nodes)}
    edges = {
        line: [number.get(cell.strip(), -1) for cell in f"{text},".split(",", 2)[:2]]
        for line, text in lines
    }
    if not named and (len(number) < len(nodes) or all(-1 in ends for ends in edges.values())):
        return None
    require(edges, f"{path} has no empty line followed by edges after its nodes")
    for line in (line for line, ends in edges.items() if -1 in ends):
        raise file.refuse(line, "an edge must join two nodes of the node list")
    ids = np.array(list(node_names(file, nodes).values()), object)
    graph = Graph.from_edges(len(ids), *zip(*edges.values(), strict=True), directed=True, ids=ids)
    return replace(graph, report={**graph.report, **+file.unused})
