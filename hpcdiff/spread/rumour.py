"""The rumour SIR model: tellers lose interest when they meet someone who has already heard."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hpcdiff._ext.rumour import (
    STOPS_LISTENER,
    STOPS_TELLER,
    TELLS,
    GraphRumours,
    on_complete_graph,
)
from hpcdiff.aliases import Columns
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.padding import padded_rows
from hpcdiff.memory import require_memory
from hpcdiff.rng import generator
from hpcdiff.simulation.batches import joined_columns
from hpcdiff.simulation.model import Batch
from hpcdiff.spread.starters import arcs_left, removed_nodes, starts

# What a contact between two infected nodes does, for each side of a fair coin.
MEETINGS = {
    "talk": (STOPS_LISTENER, STOPS_LISTENER),
    "maki-thompson": (STOPS_TELLER, STOPS_TELLER),
    "daley-kendall": (STOPS_TELLER | STOPS_LISTENER, 0),
    "both": (STOPS_TELLER | STOPS_LISTENER, STOPS_TELLER | STOPS_LISTENER),
}
_BYTES_PER_NODE = 300  # The kernel keeps 24 runs in progress.


@public
def never_told_limit(variant: str) -> float:
    """The share that never hears, from one starter on a complete graph of endless size."""
    share = 0.25
    for _ in range(100):
        # θ = exp(-2 (1 - θ)), or 1 - θ + 2 θ ln θ = 0 if both always stop.
        share = 1 / (1 - 2 * np.log(share)) if variant == "both" else np.exp(2 * (share - 1))
    return float(share)


def slot_width(degree: np.ndarray) -> int:
    """The width that wastes fewest draws, on padding or on the slots of removed nodes."""
    degrees, counts = np.unique(degree, return_counts=True)
    widths = np.unique(np.geomspace(1, max(1, degrees[-1]), 64).round().astype(np.int64))
    slots = -(-degrees // widths[:, None]) @ counts
    draws = 2 * slots * widths / max(1, degree.sum()) + slots / len(degree)
    return int(widths[draws.argmin()])


class Rumours:
    """The model's Runner."""

    def __init__(self, graph: Graph, values: Mapping[str, Any]) -> None:
        removed = removed_nodes(graph, values)
        chosen, variant = starts(graph, values, removed), values["variant"]
        if len(removed):
            graph = graph.stored()
            left = arcs_left(graph, removed)
            offset = _running(0, left)[graph.offset]
            graph = Graph(graph.nodes, offset, graph.target[left], graph.directed)
        if variant == "talk" and not graph.directed:
            # The same process, since u → v and v → u are equally likely, and it takes fewer draws.
            variant = "maki-thompson"
        self._graph, self._meeting = graph, MEETINGS[variant]
        self._named = np.unique(chosen.get("starters", [])).astype(np.int32)
        self._random = chosen.get("random_starters", 0)
        self._starters = len(self._named) + self._random
        if not graph.is_complete:
            needed = _BYTES_PER_NODE * graph.nodes + 16 * graph.arcs
            require_memory(needed, "spreading rumours on this graph", "use a smaller one")

    @cached_property
    def _kernel(self) -> GraphRumours:
        graph = self._graph
        width = slot_width(graph.out_degree())
        offset, listener = padded_rows(graph, width)
        require(offset[-1] // width < 2**31 - 16, "this graph has too many edges for a rumour")
        first = (np.append(offset, offset[-1]) // width).astype(np.int32)
        owner = np.arange(graph.nodes + 1, dtype=np.int32).repeat(np.diff(first))
        slots = first, owner, listener.reshape(-1, width)
        return GraphRumours(*slots, self._meeting, self._named, self._random)

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        nodes = self._graph.nodes
        size, peak = np.empty((2, count), np.int64)
        heard = np.zeros(nodes if "reach" in record else 0, np.int64)
        if self._graph.is_complete:
            on_complete_graph(key, first, nodes, self._starters, self._meeting, size, peak)
            for run, told in enumerate(size.tolist() if "reach" in record else (), first):
                heard[self._anyone(told, generator(key >> 1, "told", run))] += 1
        else:
            self._kernel.run(key, first, size, peak, heard)
        batch = Batch({"size": size, "never_told": (nodes - size) / nodes, "peak": peak})
        if "reach" in record:
            batch.totals["reach"] = heard
        if "steps" in record:
            steps = [self._steps(key, run, told) for run, told in enumerate(size.tolist(), first)]
            batch.tables["steps"] = joined_columns(steps)
        return batch

    def _anyone(self, told: int, rng: np.random.Generator) -> np.ndarray:
        """Who heard on a complete graph, where all but the named starters are alike."""
        others = np.delete(np.arange(self._graph.nodes), self._named)
        return np.append(self._named, rng.choice(others, told - len(self._named), replace=False))

    @cached_property
    def _degree(self) -> np.ndarray:
        return self._graph.out_degree()

    def _steps(self, key: int, run: int, told: int) -> Columns:
        """Repeat a run contact by contact, and put back the idle draws that the kernel skips."""
        # At most 2 × told contacts change something. Of the others, which take a losing coin,
        # there are under told / 2 on average; the chance of filling the room is below 2^-1000.
        graph, room = self._graph, 4 * told + 2000
        require_memory(100 * room, "recording a rumour's steps", "use a smaller graph")
        effect, ends = np.zeros(room, np.uint8), np.zeros((room, 2), np.int32)
        if graph.is_complete:
            unused = np.empty((2, 1), np.int64)
            on_complete_graph(key, run, graph.nodes, self._starters, self._meeting, *unused, effect)
            starters = np.zeros(self._starters, np.int32)
        else:
            starters = self._kernel.trace(key, run, effect, ends)
        effect = effect[effect > 0]
        teller, listener = self._degree[ends[: len(effect)].T]
        tells, stops_listener, stops_teller = (
            (effect & flag > 0).astype(np.int64) for flag in (TELLS, STOPS_LISTENER, STOPS_TELLER)
        )
        change = listener * (tells - stops_listener) - teller * stops_teller
        live_arcs = _running(self._degree[starters].sum(), change)[:-1]
        waits = generator(key >> 1, "waits", run).geometric(live_arcs / max(1, graph.arcs))
        susceptible = _running(graph.nodes - self._starters, -tells)
        removed = _running(0, stops_listener + stops_teller)
        changed = np.append(True, tells + stops_listener + stops_teller > 0)
        return {
            "run": np.full(changed.sum(), run),
            "step": _running(0, waits)[changed],
            "susceptible": susceptible[changed],
            "infected": (graph.nodes - susceptible - removed)[changed],
            "removed": removed[changed],
        }


def _running(start: int, changes: np.ndarray) -> np.ndarray:
    return np.cumsum(np.append(start, changes))
