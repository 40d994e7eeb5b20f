"""NetInf's and InfoPath's networks: `id,name` lines, an empty line, then `source,target…`."""

from pathlib import Path

from hpcdiff.graphs.graph import Graph
from hpcdiff.io.formats.line_formats import (
    Lines,
    after_node_list,
    detect_line_format,
    names_a_node,
    node_names,
)
from hpcdiff.io.ids import to_objects


def read_netinf_network(path: Path, first_lines: list[str]) -> Graph | None:
    """The directed graph, or None if this is another kind of file, such as a CSV with a gap."""
    file = detect_line_format(path, first_lines, ["netinf"], names_a_node)
    if file is None:
        return None
    node_lines: list[Lines] = []
    edge_lines = list(after_node_list(file, node_lines))
    first_cells = [text.partition(b",")[0].strip() for part in node_lines for text in part.texts]
    number = {cell: index for index, cell in enumerate(first_cells)}
    ends: list[list[int]] = []
    refusal = None
    for lines in edge_lines if len(number) == len(first_cells) else []:
        for line, text in enumerate(lines.texts):
            pair = [number.get(cell.strip(), -1) for cell in text.split(b",", 2)[:2]]
            if len(pair) == 2 and min(pair) >= 0:
                ends.append(pair)
            elif refusal is None:
                refusal = lines.refuse(line, "an edge must join two nodes of the node list")
    if not ends:
        return None
    if refusal:
        raise refusal
    ids = to_objects(node_names(node_lines)[1])
    return Graph.from_edges(len(ids), *zip(*ends, strict=True), directed=True, ids=ids)
