"""Each node's track record in past cascades, and what it says of a new one."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from hpcdiff.analysis.virality.linear import unexplained
from hpcdiff.analysis.virality.timing import shares
from hpcdiff.analysis.virality.windows import Events

_PRIOR_EVENTS = 3.0  # An average is shrunk as if the node had this many more ordinary events.
_SNAPSHOTS = (0.5, 1, 2, 4, 8)  # In windows. Later ones show nodes that are seldom early.
_RIDGE_DAMPING = 6.0
_RIDGE_ITERATIONS = 15
_MEMORY = 0.5  # In windows.


@dataclass(frozen=True)
class Effects:
    """One row a node. A node without history has zeros, which stand for the average."""

    record: np.ndarray  # shrunken averages, and activity
    weight: np.ndarray  # two columns: the node's part in log growth, as an adopter and a recent one

    def features(self, early: Events, window: float) -> np.ndarray:
        count = early.sizes[early.cascade]
        starter = early.position == 0
        values = self.record[early.node]
        growth = _design(early, window) @ self.weight.ravel("F")
        return np.column_stack(
            [
                early.matrix(1 / count) @ self.record,
                early.matrix(starter / early.total(starter)[early.cascade]) @ self.record,
                np.maximum.reduceat(values, early.offset[:-1]),
                np.minimum.reduceat(values[:, -2:], early.offset[:-1]),
                growth,
                self.unknown(early) / early.sizes,
            ]
        )

    def unknown(self, early: Events) -> np.ndarray:
        """How many of each cascade's adopters have no history."""
        return early.total(self.record[early.node, -1] == 0).astype(np.int64)


def fit_effects(past: Events, era: np.ndarray, window: float) -> Effects:
    """`past` holds labelled cascades up to the horizon; `era` is their place in time, 0 to 1."""
    designs, targets = [], []
    for snapshot in _SNAPSHOTS:
        early = past.first(snapshot * window)
        designs.append(_design(early, snapshot * window))
        targets.append(surprise(past, early, era, snapshot * window))
    weight = lsqr(
        sparse.vstack(designs, "csr"),
        np.concatenate(targets),
        _RIDGE_DAMPING,
        iter_lim=_RIDGE_ITERATIONS,
    )[0]
    record = _record(past, targets[_SNAPSHOTS.index(1)], window)
    return Effects(record, np.ascontiguousarray(weight.reshape(2, -1).T, np.float32))


def _recency(early: Events, window: float) -> np.ndarray:
    return np.exp((shares(early, window) - 1) / _MEMORY)


def _design(early: Events, window: float) -> sparse.csr_array:
    parts = np.ones(len(early.node)), _recency(early, window)
    scaled = [early.matrix(part / np.sqrt(early.total(part))[early.cascade]) for part in parts]
    return sparse.hstack(scaled, "csr")


def surprise(past: Events, early: Events, era: np.ndarray, window: float) -> np.ndarray:
    """Log growth after `early`, beyond what its timing and its era lead one to expect."""
    recency, count = _recency(early, window), np.log(early.sizes)
    heat = [np.log(0.01 + early.total(part)) for part in (recency, recency**3)]
    trend = [era, np.minimum(era, 0.3), era * (count == 0), era * count]
    known = np.column_stack([count, count**2, count == 0, *heat, *trend])
    return unexplained(known, np.log(past.sizes) - count)


def _record(past: Events, surprises: np.ndarray, window: float) -> np.ndarray:
    nodes, share = len(past.node_ids), shares(past, window)
    early, every = (share <= 1).astype(float), np.ones(len(share))
    surprise, size = surprises[past.cascade], past.sizes[past.cascade]
    rank = past.position + 1
    averages = [
        (surprise, early),
        (surprise, 3 * early / past.total(early)[past.cascade]),
        (surprise, 1.0 * (rank == 1)),
        (surprise, every),
        (surprise, 1 / rank),
        (np.abs(surprise), early),
        (np.log(size), every),
        (np.log(size - past.position), every),
        (np.log(share + 0.1), every),
        (np.log(rank), every),
    ]
    record = np.empty((nodes, len(averages) + 2), np.float32)
    for column, (values, weights) in enumerate(averages):
        excess = weights * (values - np.average(values, weights=weights))
        evidence = np.bincount(past.node, weights, nodes) + _PRIOR_EVENTS
        record[:, column] = np.bincount(past.node, excess, nodes) / evidence
    # Events per 10,000 cascades, so that a fold reads like the whole.
    for column, weights in (-2, early), (-1, every):
        record[:, column] = np.log1p(np.bincount(past.node, weights, nodes) * 1e4 / len(past))
    return record
