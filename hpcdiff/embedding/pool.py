"""The rows that stand in for everyone who stayed silent, the same on every rank."""

import numpy as np

from hpcdiff.parallel.ghosts import aligned_zeros
from hpcdiff.parallel.rows import concatenate
from hpcdiff.parallel.world import World

POOL_ROWS = 1024
# Near POOL_ROWS over the golden ratio: any run of slots then spreads evenly over the events,
# and so over the clusters, which makes a row's few samples far less noisy than independent ones.
_STRIDE = 633


class Pool:
    """Draws rows in proportion to their events, one from each of POOL_ROWS equal strata."""

    def __init__(self, world: World, offset: np.ndarray, width: int, padding: int) -> None:
        self._world, self._offset = world, offset
        self.event_bounds = np.cumsum([0, *world.allgather(int(offset[-1]))])
        self._stratum_of_slot = np.arange(POOL_ROWS + padding) * _STRIDE % POOL_ROWS
        self._rows = aligned_zeros(POOL_ROWS + padding, width)

    def draw(self, own: np.ndarray, key: int) -> np.ndarray:
        """The pool for `key`, from each rank's `own` rows. Valid until the next draw."""
        rank, total = self._world.rank, int(self.event_bounds[-1])
        events = (np.arange(POOL_ROWS) * total + key % total) // POOL_ROWS
        edges = np.searchsorted(events, self.event_bounds)
        local = events[edges[rank] : edges[rank + 1]] - self.event_bounds[rank]
        drawn = own.take(np.searchsorted(self._offset, local, "right") - 1, axis=0)
        strata = concatenate(self._world, drawn, np.diff(edges))
        return strata.take(self._stratum_of_slot, axis=0, out=self._rows, mode="clip")
