"""A rank's nodes, or its cascades: their events, their vectors and their frozen copies."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hpcdiff.embedding.learner import Slab
from hpcdiff.embedding.schedule import PENALTY_POWER
from hpcdiff.embedding.shard import Shard
from hpcdiff.embedding.silence import WEIGHT_UNITS, draw_pools, row_costs, whole_weights
from hpcdiff.embedding.tables import (
    LOG_EVENTS,
    OFFSETS,
    PENALTIES,
    SQUARES,
    WEIGHTS,
    aligned_zeros,
    padded_width,
)
from hpcdiff.parallel.ghosts import GhostTable
from hpcdiff.parallel.world import World

TASK_COST = 2**14  # About 50 microseconds.


class Side:
    frozen: GhostTable

    def __init__(
        self, name: str, shard: Shard, dim: int, same_penalty: bool, key: int, world: World
    ) -> None:
        self.name, self.shard, self._dim, self._world = name, shard, dim, world
        sizes, parts = np.diff(shard.offset), shard.parts()
        weights = whole_weights(sizes, parts)
        self.pools, total = draw_pools(weights, shard.first, key, world)
        self.total_weight = total / WEIGHT_UNITS
        self.vectors = aligned_zeros(len(sizes), padded_width(dim))
        self.facts = np.zeros((5, len(sizes)), np.float32)
        self.facts[WEIGHTS] = weights / WEIGHT_UNITS
        growth = 1 if same_penalty else np.maximum(sizes * parts, 1) ** PENALTY_POWER
        self.facts[PENALTIES] = growth / parts
        costs = np.cumsum(row_costs(sizes))
        ends = np.searchsorted(costs, np.arange(0, costs[-1:].sum(), TASK_COST))
        self.task_cuts = np.union1d(ends, [0, len(sizes)])

    def count_events(self, withheld: np.ndarray) -> None:
        """Frozen rows carry the log of the events that are being learned from."""
        sizes = np.diff(self.shard.offset)
        sizes -= np.bincount(self.shard.rows_of(withheld), minlength=len(sizes))
        self.facts[LOG_EVENTS] = np.log(np.maximum(sizes * self.shard.parts(), 0.5))

    def _learned(self) -> dict[str, np.ndarray]:
        arrays = {"vector": self.vectors[:, : self._dim], "gradient_squares": self.facts[SQUARES]}
        return arrays | ({"offset": self.facts[OFFSETS]} if self.name == "nodes" else {})

    def _slabs(self, arrays: dict[str, np.ndarray]) -> tuple[dict[str, Slab], dict[str, Slab]]:
        """The real rows' part of each array, and that of the hubs' further parts."""
        first, real, total = self.shard.first, self.shard.hubs.real_rows, int(self.shard.bounds[-1])
        own = max(0, real - first)
        return (
            {f"{self.name}/{k}": Slab(v[:own], min(first, real), real) for k, v in arrays.items()},
            {
                f"{self.name}/parts/{k}": Slab(v[own:], max(0, first - real), total - real)
                for k, v in arrays.items()
            },
        )

    def state(self) -> dict[str, Slab]:
        real, further = self._slabs(self._learned())
        return real | further if len(self.shard.hubs.rows) else real

    def copy_to_parts(self) -> None:
        """Start each hub's further parts from its first."""
        shard = self.shard
        own = shard.hubs.rows[shard.hubs.among(shard.first, shard.last)] - shard.first
        hub = shard.hubs.hub_and_part(shard.first, shard.last)[0]
        for array in self._learned().values():
            array[len(array) - len(hub) :] = np.concatenate(self._world.allgather(array[own]))[hub]

    @contextmanager
    def merged(self) -> Iterator[dict[str, Slab]]:
        """The model's arrays. Meanwhile each hub's row holds the mean of its parts."""
        hubs, first = self.shard.hubs, self.shard.first
        own = hubs.among(first, self.shard.last)
        rows, starts = hubs.rows[own] - first, hubs.further[:-1] - hubs.real_rows
        real, further = self._slabs(self._learned() | {"events": np.diff(self.shard.offset)})
        kept = {name: slab.rows[rows] for name, slab in real.items()}
        for (name, slab), parts in zip(real.items(), further.values(), strict=True):
            if len(hubs.rows):
                others = np.add.reduceat(np.concatenate(self._world.allgather(parts.rows)), starts)
                total = (kept[name] + others[own]).T
                slab.rows[rows] = (total if name.endswith("events") else total / hubs.parts[own]).T
        try:
            yield real
        finally:
            for name, slab in real.items():
                slab.rows[rows] = kept[name]
