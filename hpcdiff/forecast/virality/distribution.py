"""From point estimates to a distribution of the final size, fitted on held-out cascades.

With R the adopters still to come, log(1 + R) = location + scale * error. The location and the log
of the scale are linear in the estimates. The error has the distribution that was observed at
like locations: cascades that look small surprise upwards, and those that look large downwards.
"""

from dataclasses import dataclass, replace

import numpy as np

from hpcdiff.forecast.virality.learner import recency_weights
from hpcdiff.forecast.virality.linear import apply_linear

PERCENTILES = tuple(range(90, 100))
_LOGITS = np.linspace(-8, 8, 65)
_PRIOR_CASCADES = 20.0  # The pull of each fitted correction towards making none.
_NEWTON_STEPS = 12
_SHARES_ABOVE_ANCHORS = (0.8, 0.3, 0.08, 0.015, 0.003)
_CASCADES_PER_ANCHOR = 80


@dataclass(frozen=True)
class Distribution:
    blend: np.ndarray  # from the estimates of log growth to its expectation
    location: np.ndarray
    scale: np.ndarray
    anchors: np.ndarray  # locations, rising
    errors: np.ndarray  # for each anchor, the quantiles at the levels sigmoid(_LOGITS)
    tail: np.ndarray  # slope and intercept, on the logit of becoming viral

    def size(self, estimates: np.ndarray, count: np.ndarray) -> np.ndarray:
        """The exponential of the expected log size."""
        return count * np.exp(apply_linear(self.blend, np.log(estimates / count[:, None])).clip(0))

    def _shape(self, estimates: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        terms = _terms(estimates, count)
        return apply_linear(self.location, terms), np.exp(apply_linear(self.scale, terms))

    def quantile(self, estimates: np.ndarray, count: np.ndarray, level: float) -> np.ndarray:
        location, scale = self._shape(estimates, count)
        at_anchors = [np.interp(np.log(level / (1 - level)), _LOGITS, row) for row in self.errors]
        error = np.interp(location, self.anchors, at_anchors)
        return count + np.expm1((location + scale * error).clip(0, 40))

    def logits(self, estimates: np.ndarray, count: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The log odds of exceeding each of `sizes`, one column each; infinite once it is so."""
        location, scale = self._shape(estimates, count)
        needed = np.floor(sizes) + 1 - count[:, None]
        error = (np.log(0.5 + needed.clip(1)) - location[:, None]) / scale[:, None]
        logit = np.zeros(error.shape)
        for share, errors in zip(_shares(location, self.anchors), self.errors, strict=True):
            inside = error.clip(errors[0], errors[-1])
            logit -= share[:, None] * (np.interp(inside, errors, _LOGITS) + error - inside)
        return np.where(needed > 0, self.tail[0] * logit + self.tail[1], np.inf)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))


def _shares(location: np.ndarray, anchors: np.ndarray) -> list[np.ndarray]:
    return [np.interp(location, anchors, row) for row in np.eye(len(anchors))]


def _terms(estimates: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log1p(estimates - count[:, None]), np.log(count)])


def fit_distribution(estimates: np.ndarray, count: np.ndarray, size: np.ndarray) -> Distribution:
    """`estimates` has a column of held-out sizes for each head. Rows are in order of time."""
    weights, heads = recency_weights(len(size)), estimates.shape[1]
    even = np.full(heads, 1 / heads)
    growths = np.log(estimates / count[:, None])
    # The heads keep their say, which ranks better than a free blend; only the level is fitted.
    level = _regress((growths @ even)[:, None], np.log(size / count), weights, np.ones(1))
    terms, rest = _terms(estimates, count), np.log1p(size - count)
    location = _regress(terms, rest, weights, np.append(even, 0))
    centre = apply_linear(location, terms)
    error = rest - centre
    scale = _fit_scale(terms, np.abs(error) + 0.01, weights)
    error /= np.exp(apply_linear(scale, terms))
    above = [share for share in _SHARES_ABOVE_ANCHORS if share * len(size) >= _CASCADES_PER_ANCHOR]
    anchors = np.unique(np.quantile(centre, 1 - np.array(above or [0.5])))
    errors = np.array([_quantiles(error, weights * share) for share in _shares(centre, anchors)])
    blend = np.append(even * level[0], level[1])
    plain = Distribution(blend, location, scale, anchors, errors, np.array([1.0, 0.0]))
    limits = np.percentile(size, PERCENTILES)
    tail = _fit_tail(plain.logits(estimates, count, limits), size[:, None] > limits, weights)
    return replace(plain, tail=tail)


def _regress(
    terms: np.ndarray, target: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Weighted least squares, drawn towards `prior`. The intercept comes last."""
    design = np.column_stack([terms, np.ones(len(target))])
    pull = np.append(np.full(len(prior), _PRIOR_CASCADES), 0)
    gram = (design.T * weights) @ design + np.diag(pull)
    return np.linalg.solve(gram, (design.T * weights) @ target + pull * np.append(prior, 0))


def _fit_scale(terms: np.ndarray, deviation: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A gamma regression with a log link, by Fisher scoring."""
    flat = np.zeros(terms.shape[1])
    scale = np.append(flat, np.log(deviation.mean()))
    for _ in range(_NEWTON_STEPS):
        fitted = apply_linear(scale, terms)
        scale = _regress(
            terms, fitted + (deviation / np.exp(fitted) - 1).clip(max=10), weights, flat
        )
    return scale


def _quantiles(error: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The observed quantiles, with logistic tails where too few cascades lie beyond."""
    error, weights = error[weights > 0], weights[weights > 0]
    order = np.argsort(error, kind="stable")
    level = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    reach = np.log(max(weights.sum() / 5, 4))
    inside = _LOGITS.clip(-reach, reach)
    observed = np.interp(sigmoid(inside), level, error[order])
    logistic_slope = 1 / np.log(4)  # For a mean absolute error of 1.
    return observed + (_LOGITS - inside) * logistic_slope + 1e-6 * _LOGITS


def _fit_tail(logit: np.ndarray, viral: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt's scaling, once for all percentiles so that their probabilities stay in order."""
    is_open = np.isfinite(logit)
    design = np.column_stack([logit[is_open].clip(-12, 12), np.ones(is_open.sum())])
    weight = np.broadcast_to(weights[:, None] / logit.shape[1], logit.shape)[is_open]
    unchanged, pull = np.array([1.0, 0.0]), np.array([_PRIOR_CASCADES, 2])
    tail = unchanged
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(design @ tail)
        gradient = design.T @ (weight * (viral[is_open] - chance)) - pull * (tail - unchanged)
        curvature = (design.T * (weight * chance * (1 - chance))) @ design + np.diag(pull)
        tail = tail + np.linalg.solve(curvature, gradient).clip(-0.5, 0.5)
    return np.array([max(tail[0], 0.1), tail[1]])
