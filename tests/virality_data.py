"""Cascades whose growth depends on who adopts early, or on timing alone."""

import numpy as np

HOUR = 3600
SPANS = {"window": "1h", "horizon": "1d"}
QUICK = {"dim": 8, "epochs": 5}


def planted(cascades=1500, seed=0, boost=3.0, nodes=150, days=60):
    """Each early adopter among the first tenth of the nodes multiplies later growth by `boost`."""
    rng = np.random.default_rng(seed)
    rows = []
    for cascade, start in enumerate(rng.integers(0, days * 24 * HOUR, cascades)):
        order, early = rng.permutation(nodes), 1 + rng.poisson(2)
        loud = min(2, np.sum(order[:early] < nodes // 10))
        late = min(nodes - early, rng.poisson(early * boost**loud * rng.lognormal(0, 0.4)))
        delays = [0, *rng.integers(0, HOUR, early - 1), *rng.integers(HOUR + 1, 24 * HOUR, late)]
        rows += [(f"{seed}-{cascade}", f"n{n}", start + d) for n, d in zip(order, delays)]  # noqa: B905
    cascade, node, time = map(np.array, zip(*rows, strict=True))
    return {"cascade": cascade, "node": node, "time": time}


def delays(events):
    _, row = np.unique(events["cascade"], return_inverse=True)
    start = np.full(row.max() + 1, np.inf)
    np.minimum.at(start, row, events["time"])
    return events["time"] - start[row]


def select(events, mask):
    return {name: column[mask] for name, column in events.items()}


def by_cascade(columns):
    return select(columns, np.argsort(columns["cascade"].astype(str)))


def true_sizes(events):
    return np.unique(events["cascade"], return_counts=True)[1]
