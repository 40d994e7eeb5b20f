"""Graphs from tables: edge lists, and adjacency matrices written out in full."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcdiff.aliases import TableSource
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.libraries import VALUE_NAMES, distinct_ids, from_matrix
from hpcdiff.graphs.options import GraphOptions
from hpcdiff.io.tables.batches import is_json
from hpcdiff.io.tables.fields import find_named
from hpcdiff.io.tables.layout import Layout, find_layout
from hpcdiff.io.tables.reader import Field, Table, read_table, with_choices
from hpcdiff.progress import note

# News flows from the followee to the follower, whichever column comes first.
_ENDINGS = "", "id", "node", "node id", "user", "user id", "name"
_SOURCES = "source", "followee", "followed", "src", "from", "sender", "caller", "parent"
_TARGETS = "target", "follower", "dst", "to", "receiver", "recipient", "callee", "child"
_SOURCE_NAMES, _TARGET_NAMES = (
    [name + ending for ending in _ENDINGS for name in names] for names in (_SOURCES, _TARGETS)
)
_ENDS = (
    Field("source", aliases=(*_SOURCE_NAMES, "u", "node1"), position=0, space="node"),
    Field("target", aliases=(*_TARGET_NAMES, "v", "node2"), position=1, space="node"),
)
_VALUES = tuple(
    Field(name, "number", aliases, optional=True, position=position, blanks=True)
    for position, (name, aliases) in enumerate(VALUE_NAMES.items(), 2)
)
_TYPE = Field("type", optional=True, blanks=True)  # Gephi's: Directed or Undirected
_EVIDENCE = Field("evidence", optional=True, blanks=True)  # It marks an inferred network.
# KONECT's first line, and SNAP's
_DECLARATION = re.compile(
    r"^%\s*(sym|asym|bip)\s|^[#%]\s*(directed)\b(?!\s*[:=]\s*[fn0])", re.I | re.M
)


def read_edge_list(
    source: TableSource, directed: bool | None, options: GraphOptions, sample: list[str]
) -> Graph:
    """`sample` has the first lines of a text file."""
    declared = _DECLARATION.search("".join(sample[:5]))
    kind = (declared[1] or declared[2]).lower() if declared else ""
    konect = bool(declared and declared[1])  # Its fourth column is a time.
    values = [replace(f, position=None) if konect and f.name == "delay" else f for f in _VALUES]
    layout = None
    if sample and not is_json(sample):
        layout = find_layout(sample, with_choices((*_ENDS, *values), options), options, source)
    unasked = options.source_column is None and options.graph_format is None and not konect
    if layout and unasked:
        _refuse_matrix(source, layout)
        _refuse_contacts(source, layout)
    ends = [replace(field, space=None) for field in _ENDS] if kind == "bip" else list(_ENDS)
    table, unreadable = _with_readable_values(source, [*ends, _TYPE, _EVIDENCE], values, options)
    if layout and unasked and not layout.header and options.skip is None:
        _refuse_line_of_counts(table)
    ids, tail, head = table.ids("source"), table["source"], table["target"]
    if kind == "bip":  # Each side has numbers of its own.
        ids, head = np.concatenate(["L" + ids, "R" + table.ids("target")]), head + len(ids)
    columns = {field.name: table[field.name] for field in values if field.name in table}
    one_way = _one_way_rows(table)
    if directed is None:
        inferred = "evidence" in table and "delay" in columns
        directed = kind in ("asym", "directed") or one_way.any() or inferred
        if not directed and "followee" in table.headings.get("source", "").lower() and sample:
            note(f"{source} looks directed, but is read as undirected without --directed")
    if directed and one_way.any() and not one_way.all():
        both = ~one_way
        tail, head = np.append(tail, head[both]), np.append(head, tail[both])
        columns = {name: np.append(column, column[both]) for name, column in columns.items()}
    graph = Graph.from_edges(len(ids), tail, head, directed=bool(directed), ids=ids, values=columns)
    return replace(graph, unreadable_values=unreadable, report={**graph.report, **table.unused})


def _with_readable_values(
    source: TableSource, needed: list[Field], values: list[Field], options: GraphOptions
) -> tuple[Table, str]:
    """A further column may hold anything, such as a date; that matters only if it is used."""
    unreadable = ""
    for count in 2, 1:
        try:
            return read_table(source, [*needed, *values[:count]], options), unreadable
        except HpcdiffError as error:
            if options.chosen(values[count - 1].name) is not None:
                raise
            unreadable = str(error)
    return read_table(source, needed, options), unreadable


def _one_way_rows(table: Table) -> np.ndarray:
    types = [name.lower() for name in table.ids("type")] if "type" in table else []
    if "directed" not in types:
        return np.zeros(1, bool)
    known = np.isin(types, ["directed", "undirected", "mutual", ""])[table["type"]]
    if known.mean() <= 0.5:  # another kind of type, such as who directed a film
        return np.zeros(1, bool)
    table.require(known, "the type is neither Directed nor Undirected")
    return np.isin(types, ["directed", ""])[table["type"]]


def _refuse_matrix(source: object, layout: Layout) -> None:
    names, rows = layout.header or [], layout.rows
    labelled = names[1:] == [row[0] for row in rows]
    counted = not names and rows[:1] == [list(map(str, range(layout.width)))]  # pandas's header
    try:
        cells = np.array([row[labelled:] for row in rows[counted:]], float, ndmin=2)
    except ValueError:
        return
    count, width = cells.shape
    if count == width > 2 and not any(find_named(field, names) for field in _ENDS):
        ends = cells[:, :2]
        like_ids = np.isfinite(ends).all() and (ends == ends.round()).all() and ends.max() > 1
        alike = width > 4 or not like_ids or not cells.diagonal().any()
    else:
        alike = width > 20 and not names
    options = "--graph-format matrix" + " --header" * counted
    require(not alike, f"{source} looks like an adjacency matrix; give {options}, or else edges")


def _refuse_contacts(source: object, layout: Layout) -> None:
    """Lists of contacts start with the time, or with a row number."""
    if layout.header or layout.width < 3 or not layout.rows:
        return
    first, second, third = (set(column) for column in list(zip(*layout.rows, strict=True))[:3])
    if not all(cell[:1].isdigit() for cell in first) or any(r[1] == r[2] for r in layout.rows):
        return
    shared = len(first) > 1 < len(third) - 1 and _overlap(second, third) > max(
        0.1, 4 * _overlap(first, second)
    )
    longer = min(map(len, first)) > max(map(len, second | third)) + 1
    alike = 2 * len(third) > len(second) > 1 and not any("." in cell for cell in third)
    require(
        not (shared or (longer and alike)),
        f"{source}: column 1 may be a time, and 2 and 3 the nodes; give --source-column 2 "
        "--target-column 3, or --source-column 1 if they are not",
    )


def _overlap(some: set[str], others: set[str]) -> float:
    return len(some & others) / len(some | others)


def _refuse_line_of_counts(table: Table) -> None:
    """Many files start with their numbers of nodes and edges, which look like an edge."""
    ids, rest = table.ids("source"), len(table) - 1
    counts = [ids[table[end][0]] for end in ("source", "target")]
    if not all(count.isdecimal() and len(count) < 19 for count in counts):
        return
    nodes, edges = map(int, counts)
    if (
        nodes == edges and "weight" in table and table["weight"][0] == rest
    ):  # rows, columns, entries
        edges = rest
    if edges == rest > 1 or (edges > 9 and rest in (2 * edges, edges / 2)):
        used = ids[np.union1d(table["source"][1:], table["target"][1:])]
        require(
            len(used) > nodes
            or not all(name.isdecimal() for name in used)
            or int(used[-1]) > nodes,
            f"{table.where(0)} may count the nodes and edges; give --skip "
            f"{table.origins[0].numbers[0]} if it does, or --skip 0 if it is an edge",
        )


def read_matrix(
    path: Path, directed: bool | None, options: GraphOptions, sample: list[str]
) -> Graph:
    """Nodes go by the names in the first row, or else by number from 0."""
    from scipy import sparse

    layout = find_layout(sample, [], options, path)
    if layout is None:
        raise HpcdiffError(f"{path} has no rows of data")
    header = layout.header
    first = int(bool(header) and [row[0] for row in layout.rows[:1]] == (header or [])[1:2])
    fields = [Field(f"entry {i}", "number", chosen=i) for i in range(first + 1, layout.width + 1)]
    rows = [Field("row", "text", chosen=1)] * first
    table = read_table(path, [*rows, *fields], options)
    graph = from_matrix(
        sparse.csr_array(np.column_stack([table[f.name] for f in fields])), directed
    )
    if header and first:
        table.require(
            np.equal(table["row"].to_pylist(), header[1:]), "rows and columns differ in order"
        )
    ids = distinct_ids(header[first:]) if header else None
    return replace(graph, ids=ids, report={**graph.report, **table.unused})
