"""The rows that stand in for everyone who stayed silent, the same on every rank."""

from types import ModuleType

import numpy as np

from hpcdiff.embedding.tables import aligned_zeros, span_of
from hpcdiff.parallel.world import World

POWER = 0.5  # A silent pair weighs (n_u n_c) to this power.
POOL_ROWS = 4096
POOLS = 4  # Epochs take turns with these. They are ghosts, so no collective carries them.
TILE = 64
SAMPLES_PER_RESPONSE = 4
WEIGHT_UNITS = 1024

# Near POOL_ROWS over the golden ratio: any run of slots then spreads evenly over the rows, and so
# over the clusters, which makes a row's few samples far less noisy than independent ones.
_STRIDE = 2531
# In the time of one silent sample.
_RESPONSE_COST, _ROW_COST = 5, 40


def row_costs(sizes: np.ndarray) -> np.ndarray:
    """The kernel's work on rows of these many events, in silent samples."""
    samples = np.minimum(1 + sizes * SAMPLES_PER_RESPONSE // TILE, POOL_ROWS // TILE) * TILE
    return _ROW_COST + _RESPONSE_COST * sizes + samples


def whole_weights(events: np.ndarray, parts: np.ndarray | int, power: float = POWER) -> np.ndarray:
    """Whole numbers, whose sums cannot depend on the ranks. A hub's parts share its weight."""
    return np.rint(WEIGHT_UNITS * (events * parts) ** power / parts).astype(np.int64)


def draw_pools(weights: np.ndarray, first: int, key: int, world: World) -> tuple[np.ndarray, int]:
    """POOLS draws of a row from each of POOL_ROWS strata of equal weight, and the total weight.

    This rank has the `weights` of the rows from `first` on.
    """
    totals, count = world.allgather(int(weights.sum())), POOLS * POOL_ROWS
    total, before = sum(totals), sum(totals[: world.rank])
    places = (np.arange(count) * total + key % total) // count - before
    own = (places >= 0) & (places < totals[world.rank])
    rows = world.sum(own * (first + np.searchsorted(np.cumsum(weights), places, "right")))
    strata = np.arange(POOL_ROWS) * _STRIDE % POOL_ROWS
    return np.ascontiguousarray(rows.reshape(-1, POOLS)[strata].T, np.int32), total


class Pool:
    """Frozen rows, laid out for the kernel."""

    def __init__(self, kernel: ModuleType, dim: int) -> None:
        span, tiles = span_of(dim), POOL_ROWS // TILE + kernel.POOL_SPARE_TILES
        self._kernel = kernel
        self._scratch = aligned_zeros(kernel.SCRATCH_ROWS * span)
        self.arrays = (
            aligned_zeros(tiles, span // 4, TILE).view(np.int32),
            aligned_zeros(span // TILE, 16 * tiles, TILE).view(np.int32),
            aligned_zeros(3, tiles * TILE),
            aligned_zeros(span),
        )

    def fill(self, frozen: np.ndarray, rows: np.ndarray) -> None:
        wrapped = np.append(rows, rows[: self._kernel.POOL_SPARE_TILES * TILE])
        self._kernel.lay_out_pool(frozen, wrapped, *self.arrays, POWER, self._scratch)
