"""Random graphs, each made in time linear in its edges."""

import numpy as np

from hpcdiff.errors import require
from hpcdiff.memory import require_memory
from hpcdiff.rng import generator


def sbm_edges(blocks: int, block_size: int, p_in: float, p_out: float, seed: int) -> np.ndarray:
    """The (edges, 2) pairs of a stochastic block model. Node i is in block i // block_size."""
    rng = generator(seed, "sbm")
    inside = block_size * (block_size - 1) // 2
    nodes = blocks * block_size
    block, pair = np.divmod(_successes(blocks * inside, p_in, rng), max(inside, 1))
    within = _pairs(pair) + (block * block_size)[:, None]
    between = _pairs(_successes(nodes * (nodes - 1) // 2, p_out, rng))
    between = between[between[:, 0] // block_size != between[:, 1] // block_size]
    return np.concatenate([within, between])


def _successes(trials: int, p: float, rng: np.random.Generator) -> np.ndarray:
    """Which of `trials` coin flips succeed, found by jumping from one success to the next."""
    require(0 <= p <= 1, f"an edge's probability must be from 0 to 1, not {p}")
    require_memory(80 * trials * p, f"a graph of {trials * p:,.0f} edges", "make it sparser")
    found = [np.full(1, -1 if p else trials)]
    while found[-1][-1] < trials:
        jumps = rng.geometric(p, int((trials - found[-1][-1]) * p) + 1)
        found.append(found[-1][-1] + np.cumsum(np.minimum(jumps, trials + 1)))
    positions = np.concatenate(found)[1:]
    return positions[positions < trials]


def _pairs(index: np.ndarray) -> np.ndarray:
    """The pairs (low, high) with these numbers in the order (0,1), (0,2), (1,2), (0,3)…"""
    high = ((1 + np.sqrt(1 + 8.0 * index)) / 2).astype(np.int64)
    high -= high * (high - 1) // 2 > index  # The square root may round either way.
    high += high * (high + 1) // 2 <= index
    return np.stack([index - high * (high - 1) // 2, high], axis=1)
