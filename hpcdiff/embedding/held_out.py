"""How much better than popularity alone the cascade-layer model predicts unseen responses."""

import math
from types import ModuleType

import numpy as np

from hpcdiff.embedding.learner import OBJECTIVE_UNITS
from hpcdiff.embedding.settings import LayerSettings
from hpcdiff.embedding.side import Side
from hpcdiff.embedding.silence import POWER
from hpcdiff.embedding.tables import thawed
from hpcdiff.errors import require
from hpcdiff.parallel.world import World

_RIVALS = 1024  # of each side
_EVENTS_PER_BLOCK = 2048
_GRID = 2.0**18


def score_held_out(
    kernel: ModuleType, cascades: Side, nodes: Side, settings: LayerSettings, world: World
) -> dict[str, float]:
    """The rivals of a held-out pair are pairs weighted by node and cascade popularity.

    Popularity alone therefore has a gain of 0 and an AUC of 0.5. All is read from frozen rows.
    """

    def rows(frozen: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whole numbers sum exactly, so the way that BLAS shares them out cannot matter."""
        vectors, offsets, log_events = thawed(kernel, frozen, settings.dim)
        return np.rint(vectors * _GRID, dtype=np.float64), offsets, (1 - POWER) * log_events

    def log_sigma(products: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return -np.log1p(np.exp(-np.clip(products / _GRID**2 + offsets + settings.bias, -30, 30)))

    # The pools are drawn by events to the POWER, so the rest of popularity is a weight.
    (m, _, m_rest), (a, offsets, a_rest) = (
        rows(side.frozen.table[side.pools[0, :_RIVALS]]) for side in (cascades, nodes)
    )
    logs, rest = log_sigma(m @ a.T, offsets).ravel(), np.add.outer(m_rest, a_rest).ravel()
    order = np.argsort(logs - rest)
    rivals, below = (logs - rest)[order], np.append(0, np.cumsum(np.exp(rest[order], dtype=float)))
    log_mean = math.log(np.exp(logs).sum() / below[-1])
    silence = settings.silence * -np.log1p(-np.exp(logs)).mean()

    shard, sums = cascades.shard, np.zeros(4, np.int64)
    cascade, node, time = (
        shard.held_out_row,
        shard.partner[shard.held_out],
        shard.time[shard.held_out],
    )
    for start in range(0, len(node), _EVENTS_PER_BLOCK):
        block = slice(start, start + _EVENTS_PER_BLOCK)
        m, _, m_rest = rows(cascades.frozen.own[cascade[block]])
        a, offsets, a_rest = rows(nodes.frozen.table[node[block]])
        logs = log_sigma(np.einsum("ij,ij->i", m, a), offsets)
        lift = logs - (m_rest + a_rest)
        beaten = sum(below[np.searchsorted(rivals, lift, side)] for side in ("left", "right"))
        per_event = logs, np.exp(logs) * time[block], lift, beaten / (2 * below[-1])
        sums += np.rint(np.array(per_event) * OBJECTIVE_UNITS).astype(np.int64).sum(axis=1)
    count, *totals = world.sum(np.append(len(node), sums)).tolist()
    require(count, "no event was held out; raise --holdout, or use cascades with later responses")
    mean_log, exposure, mean_lift, auc = (total / count / OBJECTIVE_UNITS for total in totals)
    rate = settings.rate
    return {
        "events": count,
        "log_likelihood": math.log(rate) + mean_log - rate * (exposure + float(silence)),
        "gain_over_popularity": mean_lift - log_mean,
        "auc": auc,
    }
