"""What the early adopters' vectors say of a cascade."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.novelty import closest_earlier
from hpcdiff.embedding.model import Model
from hpcdiff.forecast.virality.effects import surprise
from hpcdiff.forecast.virality.learner import log_growth, top_shift
from hpcdiff.forecast.virality.linear import apply_linear, fit_ridge
from hpcdiff.forecast.virality.timing import recency
from hpcdiff.forecast.virality.windows import Events

_PENALTY = 10.0
_NOVELTY_REACH = 24  # Adopters to look back, which keeps the cost linear.
_PRIOR_PRECISION = 1.0  # Of an inferred cascade vector.


@dataclass(frozen=True)
class Vectors:
    """Node vectors on their principal axes, with a total variance of 1. Unknown nodes have 0."""

    vector: np.ndarray
    variance: np.ndarray  # per axis, of a random event's vector
    centre: np.ndarray  # its mean
    mean_weights: np.ndarray  # from the adopters' mean vector to unexpected log growth
    top_weights: np.ndarray  # from weighted sums to unexpected top growth
    sum_weights: np.ndarray  # from their sum to log growth, as published

    def features(self, early: Events, window: float, new: np.ndarray) -> np.ndarray:
        """Numbers that do not depend on the axes, so that trainings compare. `new` is novelty."""
        count = early.sizes[:, None]
        mean = _sum(early, self.vector) / count
        length = np.einsum("ij,ij->i", self.vector, self.vector)[early.node]
        # One Newton step from zero for a cascade that picks node u in proportion to
        # n_u exp(A_u . M); its pull on all nodes is then the cumulant series of A . M.
        inferred = count * (mean - self.centre) / (count * self.variance + _PRIOR_PRECISION)
        spread = (inferred**2 * self.variance).sum(axis=1)
        return np.column_stack(
            [
                np.log(early.total(new)),
                np.log(early.total(new * recency(early, window))),
                early.total(new) / early.sizes,
                np.nan_to_num(divergence(early, self.vector)),
                early.total(length) / early.sizes,
                (mean**2).sum(axis=1),
                spread,
                (inferred * self.centre).sum(axis=1) + spread / 2,
                apply_linear(self.mean_weights, mean),
                apply_linear(self.top_weights, _weighted(early, self.vector, window, new)),
                self.published_growth(early),
            ]
        )

    def published_growth(self, early: Events) -> np.ndarray:
        return apply_linear(self.sum_weights, _sum(early, self.vector))


def divergence(early: Events, vector: np.ndarray) -> np.ndarray:
    """The mean cosine distance between two early adopters with vectors; NaN without two."""
    length = np.sqrt(np.einsum("ij,ij->i", vector, vector))[early.node]
    known = early.total(length > 0)
    total = early.matrix(np.divide(1, length, np.zeros_like(length), where=length > 0)) @ vector
    pairs = known * (known - 1)
    cosine = ((total.astype(float) ** 2).sum(axis=1) - known) / np.maximum(pairs, 1)
    return np.where(pairs > 0, 1 - cosine, np.nan)


def novelty(early: Events, vector: np.ndarray) -> np.ndarray:
    """Near 0 for an adopter that mirrors an earlier one, as syndicated sites do; else up to 1."""
    length = np.sqrt(np.einsum("ij,ij->i", vector, vector))[:, None]
    direction = np.divide(vector, length, np.zeros_like(vector), where=length > 0)
    cosine = np.empty(len(early.node), np.float32)
    closest_earlier(early.offset, early.node, direction, _NOVELTY_REACH, cosine)
    return 1 - cosine.clip(max=1) ** 2


def fit_vectors(model: Model, past: Events, era: np.ndarray, window: float) -> Vectors:
    """`model` was trained on `Events.as_data`. The rest is as for `fit_effects`."""
    early = past.first(window)
    raw, share = model.node_vectors, model.arrays["nodes/events"].astype(np.float32)
    share /= share.sum()
    centre = share @ raw
    variance, axes = np.linalg.eigh(
        ((raw.T * share) @ raw - np.outer(centre, centre)).astype(float)
    )
    variance = variance.clip(0)
    scale = np.sqrt(variance.sum()) or 1.0
    vector = np.zeros((len(early.node_ids), raw.shape[1]), np.float32)
    vector[model.node_ids.astype(np.int64)] = raw @ (axes / scale).astype(np.float32)
    total, weighted = _sum(early, vector), _weighted(early, vector, window, novelty(early, vector))
    top = surprise(past, early, era, window, top_shift(past.sizes))
    return Vectors(
        vector,
        variance / scale**2,
        centre @ axes / scale,
        fit_ridge(total / early.sizes[:, None], surprise(past, early, era, window), _PENALTY),
        fit_ridge(weighted, top, 3 * _PENALTY),
        fit_ridge(total, log_growth(early.sizes, past.sizes), _PENALTY),
    )


def _weighted(early: Events, vector: np.ndarray, window: float, new: np.ndarray) -> np.ndarray:
    """Two sums side by side: one favours novel adopters, the other recent ones."""
    weights = [w / np.sqrt(early.total(w))[early.cascade] for w in (new, recency(early, window))]
    return np.hstack([early.matrix(w.astype(np.float32)) @ vector for w in weights])


def _sum(early: Events, vector: np.ndarray) -> np.ndarray:
    return early.matrix(np.ones(len(early.node), np.float32)) @ vector
