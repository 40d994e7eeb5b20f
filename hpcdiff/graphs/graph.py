"""The network that a model spreads over."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hpcdiff.aliases import ArrayLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.memory import require_memory

MAX_NODES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Graph:
    """An arc u → v means that u can inform v. An undirected edge is an arc each way.

    The arcs of u lead to target[offset[u]:offset[u + 1]], in rising order, without loops or
    repeats. A complete graph stores no arcs: call `stored()` to get them.
    """

    nodes: int
    offset: np.ndarray  # int64
    target: np.ndarray  # int32
    directed: bool
    ids: np.ndarray | None = None  # an object array of str; None if nodes are named 0, 1, 2…
    arc_values: Mapping[str, np.ndarray] = field(default_factory=dict)  # read with values()
    is_complete: bool = False
    report: Mapping[str, int] = field(default_factory=dict)  # what was merged and dropped
    unreadable_values: str = ""  # why a file's further columns were not read

    @classmethod
    @public
    def complete(cls, nodes: int) -> Graph:
        require_size(nodes, 0)
        return cls(nodes, np.zeros(0, np.int64), np.zeros(0, np.int32), False, is_complete=True)

    @classmethod
    @public
    def from_edges(
        cls,
        nodes: int,
        source: ArrayLike,
        target: ArrayLike,
        *,
        directed: bool,
        ids: np.ndarray | None = None,
        values: Mapping[str, ArrayLike] | None = None,
    ) -> Graph:
        """The graph of edges between node numbers, with `values` such as a weight for each.

        Loops are dropped and repeats merged. Where repeats disagree, the value becomes NaN.
        """
        source, target = np.asarray(source, np.int64), np.asarray(target, np.int64)
        require_size(nodes, len(source))
        require(len(source) == len(target), "each edge needs a source and a target")
        for ends in source, target:
            inside = ends.min(initial=0) >= 0 and ends.max(initial=0) < nodes
            require(inside, f"edges must join nodes numbered from 0 to {nodes - 1}")
        rows = np.flatnonzero(source != target)
        loops = len(source) - len(rows)
        if loops:
            source, target = source[rows], target[rows]
        report_edges = len(rows)
        arcs = source << 32 | target
        if not directed:
            arcs = np.concatenate([arcs, target << 32 | source])
        if values:
            rows = np.tile(rows, 1 if directed else 2)[np.argsort(arcs)]
        arcs.sort()
        first = np.ones(len(arcs), bool)
        first[1:] = arcs[1:] != arcs[:-1]
        arcs = arcs[first]
        arc_values = {
            name: _agreed(np.asarray(column, np.float64)[rows], first)
            for name, column in (values or {}).items()
        }
        offset = np.concatenate([[0], np.cumsum(np.bincount(arcs >> 32, minlength=nodes))])
        repeats = report_edges - len(arcs) // (1 if directed else 2)
        report = {"loops_dropped": loops, "repeats_merged": repeats}
        return cls(nodes, offset, arcs.astype(np.int32), directed, ids, arc_values, report=report)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"Graph({self.nodes} nodes, {self.edges} {kind} edges)"

    @property
    def arcs(self) -> int:
        return self.nodes * (self.nodes - 1) if self.is_complete else len(self.target)

    @property
    def edges(self) -> int:
        return self.arcs if self.directed else self.arcs // 2

    def out_degree(self) -> np.ndarray:
        return np.full(self.nodes, self.nodes - 1) if self.is_complete else np.diff(self.offset)

    def in_degree(self) -> np.ndarray:
        if not self.directed:
            return self.out_degree()
        return np.bincount(self.target, minlength=self.nodes)

    def source(self) -> np.ndarray:
        """Where each stored arc starts."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), self.out_degree())

    @public
    def values(self, name: str) -> np.ndarray:
        """Each arc's "weight" or "delay"."""
        absent = self.unreadable_values or f"the graph's edges have no {name}"
        require(name in self.arc_values, absent)
        column = self.arc_values[name]
        if (unknown := np.flatnonzero(np.isnan(column))).size:
            arc = int(unknown[0])
            ends = self.names(np.array([self.source()[arc], self.target[arc]]))
            cure = "" if self.directed else "; if its two directions differ, use --directed"
            raise HpcdiffError(
                f"the edge from {ends[0]} to {ends[1]} has no {name}, or several{cure}"
            )
        return column

    def stored(self) -> Graph:
        """The same graph with its arcs in memory."""
        if not self.is_complete:
            return self
        require_memory(5 * self.arcs, "storing this complete graph", "use fewer nodes")
        target = np.tile(np.arange(self.nodes - 1, dtype=np.int32), (self.nodes, 1))
        target += target >= np.arange(self.nodes, dtype=np.int32)[:, None]
        return Graph(
            self.nodes, np.arange(self.nodes + 1) * (self.nodes - 1), target.ravel(), False
        )

    def reversed(self) -> Graph:
        """The graph whose rows list those who can inform each node."""
        if not self.directed:
            return self
        ends = self.target, self.source()
        return Graph.from_edges(
            self.nodes, *ends, directed=True, ids=self.ids, values=self.arc_values
        )

    def arcs_from(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many stored arcs each of these nodes has, and their places, node after node."""
        degree = self.offset[nodes + 1] - self.offset[nodes]
        first = (self.offset[nodes] - np.cumsum(degree) + degree).repeat(degree)
        return degree, first + np.arange(len(first))

    def names(self, numbers: np.ndarray) -> np.ndarray:
        """The ids of these nodes, as text."""
        if self.ids is None:
            return np.array(list(map(str, numbers.tolist())), dtype=object)
        return self.ids[numbers]

    def numbers(self, ids: Iterable[object], what: str = "node") -> np.ndarray:
        """The nodes with these ids. An unknown id is refused."""
        found = []
        for name in map(str, ids):
            if self.ids is not None:
                number = self._number_of.get(name, self.nodes)
            else:
                number = int(name) if name.isdecimal() and name == str(int(name)) else self.nodes
            require(number < self.nodes, f"unknown {what} {name!r}: the graph has no such id")
            found.append(number)
        return np.array(found, np.int32)

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return dict(zip(np.asarray(self.ids).tolist(), range(self.nodes), strict=True))

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self!r} {sorted(self.arc_values)}".encode())
        for column in self.offset, self.target, *self.arc_values.values():
            digest.update(column.data)
        digest.update("\0".join([] if self.ids is None else self.ids.tolist()).encode())
        return digest.hexdigest()


def require_size(nodes: int, edges: float) -> None:
    require(1 <= nodes <= MAX_NODES, f"a graph needs from 1 to {MAX_NODES:,} nodes, not {nodes}")
    work = f"a graph of {nodes:,} nodes and {edges:,.0f} edges"
    require_memory(24 * nodes + 80 * edges, work, "use a smaller one")


def _agreed(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The value that each group of repeats shares, or NaN. `first` marks where groups begin."""
    group = np.cumsum(first) - 1
    agreed = values[first]
    agreed[group[values != agreed[group]]] = np.nan
    return agreed
