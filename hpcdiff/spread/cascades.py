"""Cascades on a graph: the runner that IC, AsIC, LT, T-BaSIC and `generate sbm` share."""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from hpcdiff._ext.spread import Cascades
from hpcdiff.aliases import ArrayLike, Columns
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.simulation.model import Batch, Table, Total
from hpcdiff.spread.arcs import independent_arcs, require_chances, threshold_arcs

OUTPUTS: dict[str, Table | Total] = {
    "curve": Total("the mean number of nodes newly reached in each bin", "time", "new", "bin"),
    "run_curves": Table("each run's newly reached and total nodes, in the bins that add any"),
    "reach": Total("each node's chance of being reached", "node", "probability", indicator=True),
    "infections": Table("who infected whom, and when", nodes=("node", "parent")),
    "cascades": Table("each run as a cascade that `hpcdiff train` reads", nodes=("node",)),
}

_EVENTS_PER_BATCH = 2**20
_MOST_BINS = 10**7


class Spread:
    """A Runner with the scalars size, share and duration, and the outputs in OUTPUTS.

    `probability` is one number, one for each arc, or (slots, arcs): a sender reached at time t
    uses row (t // slot_length) % slots. `delay` is one number or one for each arc, and is the
    mean if `exponential`; None means whole steps. Runs start from `starters`, at `start_times`
    or at 0, or else from `random_starters` distinct nodes. Events up to `horizon` count.
    With `thresholds`, the probabilities are the weights of the linear threshold model.

    `scale` is a number of arcs and a mean delay, by default this graph's. It shapes the queue,
    and so the order of tied arrivals: a part of a graph runs as the whole if their scales agree.
    """

    def __init__(
        self,
        graph: Graph,
        probability: ArrayLike,
        *,
        thresholds: bool = False,
        slot_length: float = math.inf,
        delay: ArrayLike | None = None,
        exponential: bool = False,
        horizon: float = math.inf,
        starters: ArrayLike = (),
        start_times: ArrayLike | None = None,
        random_starters: int = 0,
        bin_width: float = 1,
        scale: tuple[int, float] | None = None,
    ) -> None:
        probability = np.asarray(probability)
        if delay is not None:
            delay = np.ascontiguousarray(delay, np.float64)
            require(delay.shape in ((1,), (graph.arcs,)), "give one delay, or one for each arc")
            require(delay.min(initial=0) >= 0, "delays must be numbers that are not negative")
        if probability.ndim or (delay is not None and len(delay) > 1):
            graph = graph.stored()
        require_chances(probability)
        arcs = probability.shape[-1] if probability.ndim else graph.arcs
        require(arcs == graph.arcs, "give one probability, or one for each arc")
        slotted = probability.ndim == 2
        require(slotted == (0 < slot_length < math.inf), "slots need rows of chances and a length")
        require(delay is not None or (start_times is None and not slotted), "times need a delay")
        self._graph, self._probability, self._bin_width = graph, probability, bin_width
        self._threshold_arcs = threshold_arcs(graph, probability) if thresholds else None
        self._timing, self._scale = (slot_length, delay, exponential, horizon), scale
        self._starts = _checked_starts(graph, starters, start_times, random_starters)

    @cached_property
    def _kernel(self) -> Cascades:
        arcs = self._threshold_arcs or independent_arcs(self._graph, self._probability)
        return Cascades(arcs, *self._timing, *self._starts, self._scale)

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        nodes, keep = self._graph.nodes, bool(record)
        room = nodes + 1 + (min(_EVENTS_PER_BATCH, count * nodes) if keep else 0)
        events = np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32)
        size, duration = np.empty(count, np.int64), np.empty(count)
        runs = self._kernel.run(key, first, size, duration, *events, keep)
        size, duration = size[:runs], duration[:runs]
        batch = Batch({"size": size, "share": size / nodes, "duration": duration})
        if keep:
            node, time, parent = (column[: size.sum()] for column in events)
            self._add_outputs(batch, record, first, node, time, parent)
        return batch

    def sizes_from(self, key: int, offset: np.ndarray, starters: np.ndarray) -> np.ndarray:
        """Run r starts from starters[offset[r]:offset[r + 1]]. It needs a `delay`."""
        return self._kernel.run_from(key, offset, starters)

    def _add_outputs(
        self, batch: Batch, record: Collection[str], first: int, *events: np.ndarray
    ) -> None:
        node, time, parent = events
        size = batch.scalars["size"]
        if "reach" in record:
            batch.totals["reach"] = np.bincount(node, minlength=self._graph.nodes)
        if "curve" in record or "run_curves" in record:
            bins, curves = _curves(first, size, time, self._bin_width)
            if "run_curves" in record:
                batch.tables["run_curves"] = curves
            if "curve" in record:
                new = curves["new"].astype(np.float64)
                sums = [np.bincount(bins, weights) for weights in (new, new * new)]
                batch.totals["curve"] = np.array(sums, np.int64)
        if "infections" in record or "cascades" in record:
            run = np.arange(first, first + len(size)).repeat(size)
            # Copies, since a slice would keep the whole of the kernel's room alive.
            columns = {"node": node.copy(), "time": time.copy()}
            if "infections" in record:
                batch.tables["infections"] = {"run": run, **columns, "parent": parent.copy()}
            if "cascades" in record:
                batch.tables["cascades"] = {"cascade": run, **columns}


def _checked_starts(
    graph: Graph, starters: ArrayLike, times: ArrayLike | None, random: int
) -> tuple[np.ndarray, np.ndarray, int]:
    starters = np.ascontiguousarray(starters, np.int32)
    require(not (len(starters) and random), "starters are either given or random")
    require(random <= graph.nodes, f"cannot start from {random} of {graph.nodes} nodes")
    inside = starters.min(initial=0) >= 0 and starters.max(initial=0) < graph.nodes
    require(inside, "a starter is not a node of the graph")
    if times is None:
        starters = np.unique(starters) if len(starters) > 1 else starters
        return starters, np.zeros(len(starters)), random
    times = np.ascontiguousarray(times, np.float64)
    require(times.shape == starters.shape and np.isfinite(times).all(), "each starter needs a time")
    return starters, times, random


def _curves(
    first: int, size: np.ndarray, time: np.ndarray, width: float
) -> tuple[np.ndarray, Columns]:
    """A row for each run and bin with events, and the bin of each row."""
    fits = time.min(initial=0) >= 0 and time.max(initial=0) < _MOST_BINS * width
    require(fits, f"a curve spans at most {_MOST_BINS:,} bins from time 0; use a wider bin")
    bins = (time / width).astype(np.int64)
    run_start = np.cumsum(size) - size
    begins = np.ones(len(bins) + 1, bool)
    begins[1:-1] = bins[1:] != bins[:-1]
    begins[run_start] = True
    edges = np.flatnonzero(begins)
    run = np.cumsum(np.bincount(np.searchsorted(edges, run_start), minlength=len(edges)))[:-1] - 1
    bins = bins[edges[:-1]]
    return bins, {
        "run": first + run,
        "time": bins * width,
        "new": np.diff(edges),
        "reached": edges[1:] - run_start[run],
    }
