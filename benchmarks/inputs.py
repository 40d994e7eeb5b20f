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


def structured_events(events: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Skewed events with structure to learn, but no locality to partition by.

    Each node has one of 200 topics, and each cascade three. Four responses in five come from
    those topics, so every topic is tied to every other.
    """
    columns, topics = skewed_events(events, seed=seed), 200
    rng = np.random.default_rng([seed, 1])
    cascade, node = columns["cascade"], columns["node"]
    of_cascade = rng.integers(topics, size=(cascade.max() + 1, 3), dtype=np.int32)
    topic = of_cascade[cascade, rng.integers(3, size=events, dtype=np.int8)]
    member = _zipf_codes(rng, max(1, events // 10 // topics), events, 0.7) * topics + topic
    return columns | {"node": np.where(rng.random(events) < 0.8, member, node)}


def structured_cascades(events: int, seed: int = 0) -> CascadeData:
    return _arranged(structured_events(events, seed))


def skewed_cascades(events: int, **options: int) -> CascadeData:
    return _arranged(skewed_events(events, **options))


def _arranged(columns: dict[str, np.ndarray]) -> CascadeData:
    cascade, node, time = columns.values()
    ids = (np.arange(codes.max() + 1) for codes in (cascade, node))
    return build_cascades(*ids, cascade, node, time, "s")
