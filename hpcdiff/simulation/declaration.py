"""What a sweep's results file must hold."""

import itertools
import json

import numpy as np

from hpcdiff.errors import require
from hpcdiff.io.storage.inspection import Inspection, declare_kind


def _declaration(file: Inspection) -> None:
    file.attribute("identity", str)
    asked = {"model": str, "runs": range(1, 2**63), "seed": int, "grid": {}}
    header = file.document("parameters", asked)
    layout = file.document("layout", {"tables": {"runs": {}}, "labels": {}, "graphs": [{}]})
    tables = {name: {"columns": [str], "nodes": [str]} for name in layout["tables"]}
    labels = {name: [str] for name in layout["labels"]}
    file.document("layout", {"tables": tables, "labels": labels, "graphs": [{"nodes": int}]})
    points = file.text("points/parameters")
    for text in file.read("points/parameters"):
        require(header["grid"].keys() <= json.loads(text).keys(), "a point lacks a parameter")
    sizes = [graph["nodes"] for graph in layout["graphs"]]
    stretches = _graphs(file, points, sizes)
    for table, form in layout["tables"].items():
        known = points * header["runs"] if table == "runs" else None
        (rows,) = file.shape(f"tables/{table}/{form['columns'][0]}", None, known)
        file.offsets(f"offsets/{table}", points, rows)
        offset = file.read(f"offsets/{table}")
        require(known is None or np.ptp(np.diff(offset)) == 0, "the points differ in their runs")
        for column in form["columns"]:
            name = f"tables/{table}/{column}"
            file.shape(name, None, rows)  # A measure may be NaN.
            if column in labels:
                file.codes(name, len(layout["labels"][column]))
            for first, end, nodes in stretches if column in form["nodes"] else ():
                file.codes(name, nodes, range(offset[first], offset[end]))


def _graphs(file: Inspection, points: int, sizes: list[int]) -> list[tuple[int, int, int]]:
    """For each stretch of points with one graph: its first point, its end, and the nodes."""
    if "points/graph" not in file and "graphs" not in file:
        return [(0, points, max(sizes, default=2**31))]
    for number, nodes in enumerate(sizes):
        group = f"graphs/{number}"
        if f"{group}/id" in file:
            file.text(f"{group}/id", nodes)
        if "graphs/0/offset" in file:
            (arcs,) = file.array(f"{group}/target", np.int32, None, low=0, below=nodes)
            file.offsets(f"{group}/offset", nodes, arcs)
            file.shape(f"{group}/directed", np.bool)
    file.array("points/graph", np.int64, points, low=0, below=len(sizes))
    graph = file.read("points/graph")
    cuts = [0, *(np.flatnonzero(np.diff(graph)) + 1), points]
    return [(first, end, sizes[graph[first]]) for first, end in itertools.pairwise(cuts)]


KIND = declare_kind("sweep", _declaration)
