"""Delays as shares of the observation window, whatever their unit."""

import numpy as np

from hpcdiff._ext.shards import look_up_steps
from hpcdiff.parallel.world import World

_KNOTS = 1024
_SAMPLE = 2**16


def fit_clock(kind: str, delay: np.ndarray, event_bounds: np.ndarray, world: World) -> np.ndarray:
    """The knots of the clock: evenly spaced order statistics, or the longest delay alone."""
    if kind == "linear":
        return np.array([max(world.allgather(delay.max(initial=0))) or 1], np.float32)
    total, first = int(event_bounds[-1]), int(event_bounds[world.rank])
    # An irrational stride cannot fall into step with cascades of equal size.
    spread = np.arange(_SAMPLE) * (np.sqrt(5) - 1) / 2 % 1
    picked = (spread * total).astype(np.int64) if total > _SAMPLE else np.arange(total)
    own = picked[(picked >= first) & (picked < first + len(delay))] - first
    sample = np.sort(np.concatenate(world.allgather(delay[own])))
    return sample[np.arange(_KNOTS) * len(sample) // _KNOTS]


def apply_clock(knots: np.ndarray, delay: np.ndarray) -> None:
    """Turn float32 delays into times from 0 to 1, in place. Tied delays share their mid-rank."""
    if len(knots) == 1:
        # In whole steps: frozen rows would magnify the last bit, which depends on the unit.
        np.rint(np.divide(delay, knots[0] / _KNOTS, out=delay), out=delay)
        np.minimum(np.divide(delay, _KNOTS, out=delay), 1, out=delay)
        return
    ranks = np.searchsorted(knots, knots, "left") + np.searchsorted(knots, knots, "right")
    look_up_steps(delay, knots, (ranks / (2 * len(knots))).astype(np.float32))
