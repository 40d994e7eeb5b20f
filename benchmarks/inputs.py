"""Generated inputs that several benchmarks share."""

import numpy as np

from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.io.storage.cascades import CascadeData


def _zipf_codes(rng: np.random.Generator, size: int, draws: int, exponent: float) -> np.ndarray:
    """Codes whose frequency falls as rank^-exponent, the ranks shuffled."""
    power = 1 - exponent
    ranks = rng.random(draws)
    ranks *= (size + 1) ** power - 1
    ranks += 1
    ranks **= 1 / power
    return rng.permutation(size).astype(np.int32)[np.minimum(ranks.astype(np.int32), size) - 1]


def skewed_events(
    events: int, nodes: int | None = None, cascades: int | None = None, seed: int = 0
) -> dict[str, np.ndarray]:
    """Columns cascade, node and time (whole seconds), in random order, with a few repeats.

    Node activity and cascade sizes are Zipf-like and independent: there are hubs and no
    locality. By default there is a node for every 10 events and a cascade for every 100.
    """
    rng = np.random.default_rng(seed)
    cascades = cascades or max(1, events // 100)
    cascade = _zipf_codes(rng, cascades, events, 0.6)
    node = _zipf_codes(rng, nodes or max(1, events // 10), events, 0.7)
    time = rng.lognormal(8, 2, events).astype(np.int64)
    time += rng.integers(1_600_000_000, 1_630_000_000, cascades)[cascade]
    return {"cascade": cascade, "node": node, "time": time}


def skewed_cascades(events: int, **options: int) -> CascadeData:
    """The same events, ready to train on."""
    cascade, node, time = skewed_events(events, **options).values()
    ids = (np.arange(codes.max() + 1) for codes in (cascade, node))
    return build_cascades(*ids, cascade, node, time, "s")
