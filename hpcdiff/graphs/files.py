"""Graph files in the standard formats, each of which says so in its first lines."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.graph import Graph, require_size
from hpcdiff.graphs.libraries import can_name_nodes, from_networkx
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.io.tables.files import NOT_UTF8, read_blocks
from hpcdiff.memory import require_memory

_OPENINGS = {
    "mtx": r"\A\s*%+\s*MatrixMarket",
    "graphml": r"\A\s*<(?s:.*?)(?<=<)graphml",
    "gexf": r"\A\s*<(?s:.*?)(?<=<)gexf",
    "gml": r"^\s*graph\s*\[",
    "pajek": r"^\s*\*vertices\s+\d",
}
_BYTES_PER_BYTE = 30  # of a file, once NetworkX holds it
_BYTES_PER_NAME = 100


def standard_format(sample: list[str]) -> str | None:
    text = "".join(sample[:50])
    return next((f for f, start in _OPENINGS.items() if re.search(start, text, re.I | re.M)), None)


def read_standard(path: Path, form: str, options: GraphOptions) -> Graph:
    content = b"".join(read_blocks(path, options)).lstrip()
    try:
        if form == "mtx":
            return _matrix_market(content)
        require_memory(_BYTES_PER_BYTE * len(content), "this graph", "give it as an edge list")
        return from_networkx(_network(content, form))
    except UnicodeDecodeError as error:
        raise HpcdiffError(f"{path} {NOT_UTF8}") from error
    except Exception as error:  # The libraries let damaged files raise errors of any type.
        raise HpcdiffError(f"cannot read {path} as {form}: {error}") from error


def _matrix_market(content: bytes) -> Graph:
    """Entry (u, v) is the arc u → v, and nodes keep the file's numbers, from 1."""
    from scipy import io as scipy_io, sparse

    require(b"\0" not in content, "it holds a NUL character")
    content = re.sub(rb"(?i)\A%+\s*MatrixMarket", b"%%MatrixMarket", content)
    rows, columns, count, _, field, symmetry = scipy_io.mminfo(io.BytesIO(content))
    require(rows == columns, f"an adjacency matrix must be square, not {rows} by {columns}")
    require(field != "complex", "its weights are complex")
    require(count <= len(content), f"it is too short for {count:,} entries")
    require_size(rows, count)
    require_memory(_BYTES_PER_NAME * rows, f"naming {rows:,} nodes", "give it as an edge list")
    entries = sparse.coo_array(scipy_io.mmread(io.BytesIO(content), spmatrix=False))
    directed = symmetry != "symmetric"
    used = directed | (entries.row >= entries.col)
    values = {} if field == "pattern" else {"weight": entries.data[used]}
    ends = entries.row[used], entries.col[used]
    graph = Graph.from_edges(rows, *ends, directed=directed, values=values)
    return replace(graph, ids=graph.names(np.arange(1, rows + 1)))


def _network(content: bytes, form: str) -> Any:
    import networkx as nx

    if form == "pajek":
        return _pajek(content.decode())
    if form == "gml":  # Repeated edges are merged later, rather than refused here.
        text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", content.decode(), count=1)
        network, keys = nx.parse_gml(text, label=None), ["label", "name"]
    else:
        reader = nx.read_gexf if form == "gexf" else nx.read_graphml
        network = reader(io.StringIO(content.decode()))
        keys = ["name"] * all(re.fullmatch(r"n\d+", node) for node in network)  # as igraph writes
    for key in keys:
        if can_name_nodes([name for _, name in network.nodes(data=key)]):
            return nx.relabel_nodes(network, dict(network.nodes(data=key)))
    return network


def _pajek(text: str) -> Any:
    """NetworkX takes only one section of links, after a full list of distinct vertices."""
    import networkx as nx

    lines = [line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "%")]
    sections = [part.splitlines() for part in re.split(r"(?m)^(?=\*)", "\n".join(lines))[1:]]
    vertices, *links = [part for part in sections if not part[0].lower().startswith("*network")]
    count = int(vertices[0].split()[1])
    require_memory(10 * _BYTES_PER_NAME * count, f"{count:,} vertices", "give an edge list")
    listed = {line.split()[0]: line for line in vertices[1:] if len(line.split()) > 1}
    head = [f"*Vertices {count}", *(listed.get(str(i), f"{i} {i}") for i in range(1, count + 1))]
    parts = []
    for title, *rows in filter(lambda part: part[1:], links):
        kind = title.split()[0].lower()
        if kind.endswith("list"):
            rows = [f"{row.split()[0]} {end}" for row in rows for end in row.split()[1:]]
        kind = kind.removesuffix("list")
        require(kind in ("*arcs", "*edges", "*matrix"), f"the section {title} is not supported")
        parts.append(nx.parse_pajek([*head, kind, *rows]))
        whole = kind == "*matrix" or parts[-1].number_of_edges() == len(rows)
        require(whole, f"a line under {title} is not a link")
        require(len(parts[-1]) == count, "vertices share a label, or a link names an unknown one")
    directed = any(part.is_directed() for part in parts)
    network = (nx.MultiDiGraph if directed else nx.MultiGraph)(nx.parse_pajek(head))
    for part in parts:
        network.add_edges_from((part.to_directed() if directed else part).edges(data=True))
    return network
