"""Clauset, Shalizi and Newman's test of whether counts have a power-law tail."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.power_law import fit_tail
from hpcdiff.aliases import ArrayLike
from hpcdiff.arguments import public
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.rng import generator

LEAST_TAIL = 50
_LISTED_VALUES = 2048  # Beyond these, a rounded continuous law is as good as exact.
_LARGEST_DRAW = 2.0**53


@dataclass(frozen=True)
class PowerLaw:
    """P(x) is proportional to x^-alpha for whole x from xmin up."""

    alpha: float
    xmin: int
    tail: int  # how many counts are at least xmin
    largest: int
    ks_distance: float
    p_value: float | None

    @property
    def verdict(self) -> str:
        if self.p_value is None:
            return "not tested"
        if self.p_value <= 0.1:
            return "ruled out"
        if self.largest < 10 * self.xmin:
            return "not ruled out, but the tail spans less than a factor of ten"
        return "plausible"


@public
def fit_power_law(counts: ArrayLike, bootstraps: int = 1000, seed: int = 0) -> PowerLaw | None:
    """None if there are too few counts, or too few different ones, to fit a tail."""
    require(bootstraps >= 0, f"bootstraps must not be negative, not {bootstraps}")
    try:
        values = np.asarray(counts, float)
    except TypeError, ValueError:
        raise HpcdiffError(f"counts must be numbers, not {counts!r:.80}") from None
    whole = (values >= 1) & (values < np.inf) & (values == np.floor(values))
    require(whole.all(), "counts must be whole numbers from 1 up")
    value, repeats = np.unique(values.astype(np.int64), return_counts=True)
    start, alpha, distance = fit_tail(value, repeats, LEAST_TAIL)
    if start < 0:
        return None
    draw = _Imitator(value, repeats, start, alpha, generator(seed, "power law"))
    fits = (fit_tail(*draw(), LEAST_TAIL) for _ in range(bootstraps))
    worse = [other >= distance for found, _, other in fits if found >= 0]
    p_value = sum(worse) / len(worse) if worse else None
    tail = int(repeats[start:].sum())
    return PowerLaw(alpha, int(value[start]), tail, int(value[-1]), distance, p_value)


def tail_chances(alpha: float, xmin: int, values: int) -> np.ndarray:
    """The chances of the first `values` whole numbers from xmin, and then of all beyond."""
    weights = (np.arange(xmin, xmin + values + 1) / xmin) ** -alpha
    edge = xmin + values - 0.5
    weights[-1] = (edge / xmin) ** -alpha * edge / (alpha - 1)
    return weights / weights.sum()


class _Imitator:
    """Draws histograms with the data's body and the fitted tail, in a time free of their size."""

    def __init__(
        self,
        value: np.ndarray,
        repeats: np.ndarray,
        start: int,
        alpha: float,
        rng: np.random.Generator,
    ) -> None:
        xmin = int(value[start])
        self._values = np.concatenate([value[:start], xmin + np.arange(_LISTED_VALUES)])
        tail = repeats[start:].sum() * tail_chances(alpha, xmin, _LISTED_VALUES)
        self._total, self._alpha, self._rng = repeats.sum(), alpha, rng
        self._chances = np.concatenate([repeats[:start], tail]) / self._total

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        drawn = self._rng.multinomial(self._total, self._chances)
        far = (self._values[-1] + 0.5) * (1 + self._rng.pareto(self._alpha - 1, drawn[-1]))
        far = np.minimum(far + 0.5, _LARGEST_DRAW).astype(np.int64)
        far_values, far_repeats = np.unique(far, return_counts=True)
        seen = np.flatnonzero(drawn[:-1])
        return np.append(self._values[seen], far_values), np.append(drawn[seen], far_repeats)
