"""How much better than popularity alone the cascade-layer model predicts unseen responses."""

import numpy as np

from hpcdiff.embedding.learner import OBJECTIVE_UNITS
from hpcdiff.embedding.pool import POOL_ROWS
from hpcdiff.embedding.settings import LayerSettings
from hpcdiff.embedding.shard import Shard
from hpcdiff.errors import require
from hpcdiff.parallel.world import World

_EVENTS_PER_BLOCK = 2048
_GRID = 2.0**18


def _all_scores(cascades: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Whole numbers sum exactly, so the way that BLAS shares them among threads cannot matter."""
    cascades, nodes = (np.rint(side * _GRID, dtype=np.float64) for side in (cascades, nodes))
    return (cascades @ nodes.T / _GRID**2).astype(np.float32)


def score_held_out(
    shard: Shard,
    cascade_vectors: np.ndarray,
    node_vectors: np.ndarray,
    cascade_pool: np.ndarray,
    node_pool: np.ndarray,
    settings: LayerSettings,
    world: World,
) -> dict[str, float]:
    """The rivals of a held-out pair are pairs drawn by node and cascade popularity.

    Popularity alone therefore has a gain of 0 and an AUC of 0.5.
    """

    def log_sigma(scores: np.ndarray) -> np.ndarray:
        return -np.log1p(np.exp(-np.clip(scores + np.float32(settings.bias), -30, 30)))

    rivals = np.sort(_all_scores(cascade_pool[:POOL_ROWS], node_pool[:POOL_ROWS]), axis=None)
    mean_sigma = float(np.exp(log_sigma(rivals)).mean(dtype=np.float64))

    cascade, node = shard.held_out_row, shard.partner[shard.held_out]
    scores = np.empty(len(cascade), np.float32)
    for start in range(0, len(scores), _EVENTS_PER_BLOCK):
        block = slice(start, start + _EVENTS_PER_BLOCK)
        scores[block] = (cascade_vectors[cascade[block]] * node_vectors[node[block]]).sum(axis=1)
    logs = log_sigma(scores).astype(np.float64)
    ordered = np.sort(scores)
    per_event = (
        logs,
        np.exp(logs) * shard.time[shard.held_out],
        (np.searchsorted(rivals, ordered) + np.searchsorted(rivals, ordered, "right"))
        / (2 * len(rivals)),
    )
    sums = [np.rint(values * OBJECTIVE_UNITS).astype(np.int64).sum() for values in per_event]
    count, *totals = world.sum(np.array([len(scores), *sums])).tolist()
    require(count, "no event was held out; raise --holdout, or use cascades with later responses")
    mean_log, exposure, auc = (total / count / OBJECTIVE_UNITS for total in totals)
    rate = settings.rate
    return {
        "events": count,
        "log_likelihood": np.log(rate).item()
        + mean_log
        - rate * (exposure + settings.silence * mean_sigma),
        "gain_over_popularity": mean_log - np.log(mean_sigma).item(),
        "auc": auc,
    }
