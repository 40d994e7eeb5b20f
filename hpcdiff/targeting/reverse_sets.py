"""Collections of reverse reachable sets, which the ranks draw and hold in shares."""

import math
from functools import partial

import numpy as np

from hpcdiff._ext import reverse_sets as kernel
from hpcdiff._ext.cover import without
from hpcdiff._ext.reverse_sets import BATCH, ReverseSets, group_size
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.memory import require_memory
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parallel.world import World
from hpcdiff.spread.arcs import independent_arcs
from hpcdiff.targeting.process import Process, most_on_a_host

type Chunk = tuple[np.ndarray, int]  # members as set << 32 | node, and a bound on their sets

_BYTES_PER_MEMBER = 24  # itself, and its links on a shortlist or its copy
_FEW_MEMBERS, _MOST_MEMBERS = 2**20, 2**31 - 2**24
_CURE = "raise --epsilon, or share the sets among ranks on more hosts"


def whole_batches(sets: float) -> int:
    """The fewest batches with that many sets, and with roots spread evenly over the audience."""
    batches = max(1, math.ceil(min(sets, 2.0**60) / BATCH))
    return -(-batches // group_size(batches)) * group_size(batches)


class Sampler:
    """Batch b is drawn from the stream (key, b), by rank b modulo the ranks."""

    def __init__(
        self, process: Process, audience: np.ndarray | None, world: World, threads: int
    ) -> None:
        self.world, self.nodes = world, process.graph.nodes
        self.ranks_on_host = most_on_a_host(world)
        p, delay, none = process.p, process.delay, np.zeros(0)
        graph, origin = _backwards(process.graph, p == "edge" or len(delay) > 1)
        delay = delay[origin] if len(delay) > 1 else delay
        weight = process.graph.values("weight")[origin] if p == "edge" else p
        chance: float | np.ndarray = 0.0
        rule, shared, summed = kernel.COINS, -1.0, none
        if process.model == "lt":
            rule = kernel.ONE_ARC
            shared = p if isinstance(p, float) else shared
            summed = _summed(weight) if isinstance(weight, np.ndarray) else none
        elif not isinstance(weight, str):
            chance = weight
        elif len(delay):
            chance = (1 / np.maximum(graph.out_degree(), 1)).repeat(graph.out_degree())
        else:
            rule = kernel.DARTS
        roots = none if audience is None else _summed(audience)
        drawing = independent_arcs(graph, chance), rule, shared, summed, roots
        timing = process.horizon, delay, process.exponential
        self._kernels = [ReverseSets(*drawing, *timing) for _ in range(threads)]
        self._steerable = graph if rule == kernel.COINS and process.horizon == math.inf else None

    def steer(self, giants: list[int]) -> None:
        """Grow later sets towards nodes that many will meet. That changes only their cost."""
        if (graph := self._steerable) is None:
            return
        nearness, stops = np.zeros(self.nodes, np.float32), np.array(giants, np.int32)
        nearness[giants] = 1
        for _ in range(3):
            kernel.add_paths(graph.offset, graph.target, nearness)
        probe, work = self._kernels[0], []
        for guide in nearness[:0], nearness:
            probe.nearness = guide
            probe.draw(0, range(1), stops, False)
            work.append(probe.visited)
        # A steered set costs more for each node than one in a batch.
        for each in self._kernels:
            each.nearness = nearness if work[0] > 2 * work[1] else nearness[:0]

    def draw(
        self, key: int, first: int, end: int, stops: list[int], keep: bool
    ) -> tuple[list[Chunk], int]:
        """This rank's sets that hold none of `stops`, and how many of all ranks' do hold one."""
        world, threads = self.world, len(self._kernels)
        own = range(first + (world.rank - first) % world.size, end, world.size)
        work = partial(_draw, key, np.array(stops, np.int32), keep)
        parts = in_threads(work, self._kernels, [own[each::threads] for each in range(threads)])
        chunks = [chunk for some, _ in parts for chunk in some]
        return chunks, world.sum(sum(stopped for _, stopped in parts))


class Collection:
    """Sets to choose by. Those that hold a `settled` pick are only counted, as `covered`."""

    def __init__(self, sampler: Sampler, key: int, settled: list[int]) -> None:
        self.world, self.nodes = sampler.world, sampler.nodes
        self._sampler, self._key = sampler, key
        self.batches = self.covered = 0
        self.chunks: list[Chunk] = []
        self.settled = settled

    def __len__(self) -> int:
        return self.batches * BATCH

    def mean_size(self) -> float:
        held = self.world.sum(sum(len(members) for members, _ in self.chunks))
        return held / max(1, len(self))

    def require_room(self, sets: float) -> None:
        members = sets * max(1, self.mean_size()) / self.world.size
        if members < _FEW_MEMBERS:
            return
        work = f"holding about {sets:,.0f} reverse reachable sets"
        require_memory(_BYTES_PER_MEMBER * members * self._sampler.ranks_on_host, work, _CURE)
        require(members < _MOST_MEMBERS, f"{work} is too much for each rank; {_CURE}")

    def grow(self, sets: float) -> None:
        """To at least that many, and to more than there are."""
        self.require_room(sets)
        batches = whole_batches(max(sets, len(self) + 1))
        chunks, covered = self._sampler.draw(self._key, self.batches, batches, self.settled, True)
        self.chunks += chunks
        self.batches, self.covered = batches, self.covered + covered

    def settle(self, picks: list[int]) -> None:
        self.chunks, covered = uncovered(self.chunks, picks, self.nodes)
        self.covered += self.world.sum(covered)
        self.settled += picks


def uncovered(chunks: list[Chunk], picks: list[int], nodes: int) -> tuple[list[Chunk], int]:
    """The sets that hold no pick, and the number of others."""
    chosen = np.zeros(nodes, np.uint8)
    chosen[picks] = 1
    parts = [(*without(members, sets, chosen), sets) for members, sets in chunks]
    return [(rest, sets) for rest, _, sets in parts], sum(int(gone) for _, gone, _ in parts)


def _draw(
    key: int, stops: np.ndarray, keep: bool, sets: ReverseSets, batches: range
) -> tuple[list[Chunk], int]:
    chunks, stopped = [], 0
    while batches:
        members, done, met = sets.draw(key, batches, stops, keep)
        chunks.append((members, 64 * done))
        batches, stopped = batches[done:], stopped + met
    return chunks, stopped


def _summed(values: np.ndarray) -> np.ndarray:
    return np.cumulative_sum(values, dtype=np.float64, include_initial=True)


def _backwards(graph: Graph, with_origin: bool) -> tuple[Graph, np.ndarray | slice]:
    """The reversed graph, and where its arcs' values are. `Graph.reversed` sorts, which is slow."""
    if not graph.directed:
        return graph, slice(None)
    offset = np.cumulative_sum(graph.in_degree(), dtype=np.int64, include_initial=True)
    source, origin = np.empty_like(graph.target), np.empty(graph.arcs * with_origin, np.int64)
    kernel.transpose(graph.offset, graph.target, offset.copy(), source, origin)
    return Graph(graph.nodes, offset, source, True), origin
