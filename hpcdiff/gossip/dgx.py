"""The discrete Gaussian exponential (DGX) distribution of Bi, Faloutsos and Korn (2001)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.aliases import ArrayLike
from hpcdiff.arguments import public
from hpcdiff.errors import require

# Beyond these the distribution is one point, or a power law, to any precision that data gives.
SIGMA_LIMITS = (0.05, 20.0)
MU_LIMITS = (-2000.0, 25.0)
SIGMA_RANGE: dict[str, Any] = dict(zip(("low", "high"), SIGMA_LIMITS, strict=True))
MU_RANGE: dict[str, Any] = dict(zip(("low", "high"), MU_LIMITS, strict=True))

_HEAD = 256  # Terms that are summed. The rest follow from the log-normal's integral.


@dataclass(frozen=True)
class DGX:
    """P(k) = exp(-(ln k - mu)² / (2 sigma²)) / (k Z), for k from `low` to `high`.

    `mu` and `sigma` may be arrays, which stand for as many distributions.
    """

    mu: Any
    sigma: Any
    low: int = 1
    high: float = math.inf

    @property
    def normaliser(self) -> Any:
        return np.exp(self.log_normaliser())

    def log_normaliser(self) -> Any:
        return self._log_sum(self.low, self.high)

    @public
    def pmf(self, k: ArrayLike) -> Any:
        """The chance of each k, along a last axis if there are several distributions."""
        k = np.asarray(k)
        log_z = np.reshape(self.log_normaliser(), np.shape(self.mu) + (1,) * k.ndim)
        inside = (k >= self.low) & (k <= self.high)
        return np.exp(self._log_weights(np.clip(k, self.low, self.high)) - log_z) * inside

    @public
    def below(self, limit: float) -> Any:
        """P(k < limit)."""
        last = min(math.ceil(limit) - 1, self.high)
        if last < self.low:
            return np.zeros(np.shape(self.mu))
        return np.exp(np.minimum(self._log_sum(self.low, last) - self.log_normaliser(), 0))

    def mean(self) -> Any:
        """Weighting by k gives another DGX, whose mu is larger by sigma²."""
        tilted = DGX(self.mu + self.sigma**2, self.sigma, self.low, self.high)
        return np.exp(self.mu + self.sigma**2 / 2 + tilted.log_normaliser() - self.log_normaliser())

    def log_likelihood(self, moments: np.ndarray) -> float:
        """`moments` is what `log_moments` gives for each distribution's sample."""
        count, first, second = moments
        squares = second - 2 * self.mu * first + self.mu**2 * count
        return float(np.sum(-squares / (2 * self.sigma**2) - first - count * self.log_normaliser()))

    def draw_table(self) -> np.ndarray:
        """For the kernels, a row each: mu, sigma, then P(k <= 1), P(k <= 2)… up to the tail."""
        last = int(self.high) if self.high < math.inf else _HEAD
        head = np.cumsum(self.pmf(np.arange(1, last + 1)), axis=-1).reshape(-1, last)
        if self.high < math.inf:
            head /= head[:, -1:]
        return np.column_stack([np.ravel(self.mu), np.ravel(self.sigma), head])

    def _log_weights(self, k: np.ndarray) -> np.ndarray:
        mu, sigma = (np.reshape(v, np.shape(v) + (1,) * k.ndim) for v in (self.mu, self.sigma))
        return -0.5 * ((np.log(k) - mu) / sigma) ** 2 - np.log(k)

    def _log_sum(self, low: int, high: float) -> Any:
        from scipy.special import log_ndtr

        last = min(low + _HEAD - 1, high)
        weights = self._log_weights(np.arange(low, last + 1))
        peak = weights.max(axis=-1)
        head = peak + np.log(np.exp(weights - peak[..., None]).sum(axis=-1))
        if last == high:
            return head
        start, stop = ((math.log(edge + 0.5) - self.mu) / self.sigma for edge in (last, high))
        # The difference of the two smaller tails keeps its digits.
        near, far = (log_ndtr(z) for z in np.where(start > 0, [-start, -stop], [stop, start]))
        tail = near + np.log1p(-np.exp(far - near)) + np.log(self.sigma * math.sqrt(2 * math.pi))
        return np.logaddexp(head, tail)


def log_moments(values: np.ndarray, groups: np.ndarray | None = None, count: int = 1) -> np.ndarray:
    """All that a likelihood needs of a sample: the sums of 1, ln k and (ln k)², by group."""
    logs = np.log(values, dtype=float)
    if groups is None:
        return np.array([len(logs), logs.sum(), np.square(logs).sum()])
    return np.array([np.bincount(groups, weights, count) for weights in (None, logs, logs**2)])


@public
def fit_dgx(values: ArrayLike, low: int = 1, high: float = math.inf) -> DGX:
    """The likeliest DGX for whole numbers that were admitted only from `low` to `high`."""
    values = np.asarray(values)
    require(values.dtype.kind in "biuf", "values must be an array of whole numbers")
    require(
        low >= 1 and ((values >= low) & (values <= high) & (values % 1 == 0)).all(),
        f"a DGX is fitted to whole numbers from {max(low, 1)} to {high}",
    )
    require(values.size > 1 and values.min() < values.max(), "a DGX needs two different values")
    moments = log_moments(values.ravel())[:, None]
    mu, sigma = fit_together(
        moments, lambda mu, sigma: DGX(mu, sigma, low, high).log_likelihood(moments)
    )
    return DGX(float(mu[0]), float(sigma[0]), low, high)


def fit_together(
    moments: np.ndarray, log_likelihood: Callable[[np.ndarray, np.ndarray], float]
) -> tuple[np.ndarray, np.ndarray]:
    """The mu and sigma of several DGXs that maximise a joint likelihood.

    The search runs over the coefficients of x and x², where x is ln k standardised by each
    sample's `moments`. In these the likelihood is concave and evenly curved.
    """
    from scipy.optimize import minimize

    count = np.maximum(moments[0], 1)
    centre = moments[1] / count
    variance = np.maximum(moments[2] / count - centre**2, 0.01)
    scale = np.sqrt(count / count.sum())

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope, curvature = point.reshape(2, -1) / scale
        sigma = np.sqrt(variance / curvature)
        return np.clip(centre + slope * sigma**2 / np.sqrt(variance), *MU_LIMITS), sigma

    sharpest, flattest = (scale * variance / sigma**2 for sigma in SIGMA_LIMITS)
    best = minimize(
        lambda point: -log_likelihood(*unpack(point)) / count.sum(),
        np.r_[np.zeros(len(count)), np.clip(scale, flattest, sharpest)],
        method="L-BFGS-B",
        bounds=[(None, None)] * len(count) + list(zip(flattest, sharpest, strict=True)),
        options={"ftol": 1e-12, "gtol": 1e-6, "eps": 1e-7, "maxfun": 20000},
    )
    mu, sigma = unpack(best.x)
    return mu, np.clip(sigma, *SIGMA_LIMITS)
