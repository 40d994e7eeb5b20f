"""Each node's track record in past cascades, and what it says of a new one."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hpcdiff.forecast.virality.learner import log_growth, top_shift
from hpcdiff.forecast.virality.linear import unexplained
from hpcdiff.forecast.virality.timing import recency, shares
from hpcdiff.forecast.virality.windows import Events

_PRIOR_EVENTS = 3.0  # An average is shrunk as if the node had this many more ordinary events.
_SNAPSHOTS = (0.5, 1, 2, 4, 8)  # In windows. Later ones show nodes that are seldom early.
_RIDGE_DAMPING = 6.0
_RIDGE_ITERATIONS = 15


@dataclass(frozen=True)
class Effects:
    """One row a node. A node without history has zeros, which stand for the average."""

    record: np.ndarray  # shrunken averages, and activity
    # The node's part in log growth as an adopter and as a recent one; then the same for top growth.
    weight: np.ndarray

    def features(self, early: Events, window: float, novelty: np.ndarray) -> np.ndarray:
        count = early.sizes[early.cascade]
        starter = early.position == 0
        values = self.record[early.node]
        design = _design(early, window)
        return np.column_stack(
            [
                early.matrix(1 / count) @ self.record,
                early.matrix(starter / early.total(starter)[early.cascade]) @ self.record,
                np.maximum.reduceat(values, early.offset[:-1]),
                np.minimum.reduceat(values[:, -2:], early.offset[:-1]),
                early.matrix(novelty * recency(early, window)) @ self.record,
                design @ self.weight[:, :2].ravel(),
                design @ self.weight[:, 2:].ravel(),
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
    own = _SNAPSHOTS.index(1)
    top = surprise(past, past.first(window), era, window, top_shift(past.sizes))
    weights = _sparse_ridge(designs, np.concatenate(targets)), _sparse_ridge([designs[own]], top)
    del designs
    return Effects(_record(past, targets[own], window), np.hstack(weights))


def _sparse_ridge(blocks: list[sparse.csr_array], target: np.ndarray) -> np.ndarray:
    """The blocks are rows of one matrix, which would double their memory if it were built."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    def forward(weight: np.ndarray) -> np.ndarray:
        return np.concatenate([block @ weight.astype(np.float32) for block in blocks])

    def backward(error: np.ndarray) -> np.ndarray:
        parts = error.astype(np.float32).reshape(len(blocks), -1)
        return np.sum([block.T @ part for block, part in zip(blocks, parts, strict=True)], axis=0)

    matrix = LinearOperator((len(target), blocks[0].shape[1]), forward, backward, dtype=np.float32)
    weight = lsqr(matrix, target, _RIDGE_DAMPING, iter_lim=_RIDGE_ITERATIONS)[0]
    return weight.astype(np.float32).reshape(-1, 2)


def _design(early: Events, window: float) -> sparse.csr_array:
    """Two columns a node: that it is an adopter, and how recent a one."""
    fresh = recency(early, window)
    values = np.empty((len(fresh), 2), np.float32)
    values[:, 0] = np.repeat(early.sizes**-0.5, early.sizes)
    values[:, 1] = fresh * np.repeat(early.total(fresh) ** -0.5, early.sizes)
    index = np.int32 if max(len(fresh), len(early.node_ids)) < 2**30 else np.int64
    columns = np.repeat(2 * early.node.astype(index), 2)
    columns[1::2] += 1
    shape = len(early), 2 * len(early.node_ids)
    return sparse.csr_array((values.ravel(), columns, 2 * early.offset.astype(index)), shape)


def surprise(
    past: Events, early: Events, era: np.ndarray, window: float, shift: float = 0
) -> np.ndarray:
    """Log growth after `early`, beyond what its timing and its era lead one to expect."""
    fresh, count = recency(early, window), np.log(early.sizes)
    heat = [np.log(0.01 + early.total(part)) for part in (fresh, fresh * fresh * fresh)]
    trend = [era, np.minimum(era, 0.3), era * (count == 0), era * count]
    known = np.column_stack([count, count**2, count == 0, *heat, *trend])
    return unexplained(known, log_growth(early.sizes, past.sizes, shift))


def _record(past: Events, surprises: np.ndarray, window: float) -> np.ndarray:
    nodes, node = len(past.node_ids), past.node.astype(np.intp)
    share = shares(past, window).astype(np.float32)
    early, every = (share <= 1).astype(np.float32), np.ones(len(share), np.float32)
    surprise, size, early_count = (
        np.repeat(values.astype(np.float32), past.sizes)
        for values in (surprises, past.sizes, past.total(early))
    )
    rank = past.position.astype(np.float32) + 1

    def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        total, evidence = (np.bincount(node, part, nodes) for part in (values * weights, weights))
        return (total - evidence * total.sum() / evidence.sum()) / (evidence + _PRIOR_EVENTS)

    def activity(weights: np.ndarray) -> np.ndarray:
        """Per 10,000 cascades, so that a fold reads like the whole."""
        return np.log1p(np.bincount(node, weights, nodes) * 1e4 / len(past))

    columns = [
        average(surprise, early),
        average(surprise, 3 * early / early_count),
        average(surprise, rank == 1),
        average(surprise, every),
        average(surprise, 1 / rank),
        average(np.abs(surprise), early),
        average(np.log(size), every),
        average(np.log(size + 1 - rank), every),
        average(np.log(share + 0.1), every),
        average(np.log(rank), every),
        activity(early),
        activity(every),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)
