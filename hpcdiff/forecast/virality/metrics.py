"""Scores of a test period, and of its bootstrap resamples, all at once."""

import numpy as np

_BLOCKS = 100


class Resamples:
    """Resamples stretches of consecutive cascades, since neighbours in time are often one story.

    Each score is an array: first the period as it was, then one value a resample. It is NaN where
    no cascade is viral.
    """

    def __init__(self, cascades: int, count: int, random: np.random.Generator) -> None:
        self._blocks = blocks = min(cascades, _BLOCKS)
        self._block = np.arange(cascades) * blocks // cascades
        draws = random.multinomial(blocks, np.full(blocks, 1 / blocks), count)
        self._weights = np.vstack([np.ones(blocks), draws])

    def total(self, values: np.ndarray) -> np.ndarray:
        return self._weights @ np.bincount(self._block, values, self._blocks)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.total(values) / self.total(np.ones(len(values)))

    def f1(self, viral: np.ndarray, called: np.ndarray) -> np.ndarray:
        positives = self.total(viral)
        return 2 * self.total(viral & called) / _or_nan(positives, positives + self.total(called))

    def average_precision(self, viral: np.ndarray, score: np.ndarray) -> np.ndarray:
        cuts = np.unique(-score[viral])
        cell = self._block * (len(cuts) + 1) + np.searchsorted(cuts, -score)
        cells = self._blocks * (len(cuts) + 1)
        hits, calls = (
            self._weights @ np.bincount(cell, values, cells).reshape(self._blocks, -1)[:, :-1]
            for values in (viral, None)
        )
        precision = hits.cumsum(axis=1) / calls.cumsum(axis=1).clip(1)
        positives = hits.sum(axis=1)
        return (hits * precision).sum(axis=1) / _or_nan(positives, positives)


def _or_nan(condition: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(condition > 0, values, np.nan)


def best_threshold(viral: np.ndarray, score: np.ndarray) -> float:
    """The lowest score that is called viral by the rule with the highest F1."""
    cuts, group = np.unique(-score, return_inverse=True)
    hits, calls = np.bincount(group, viral).cumsum(), np.bincount(group).cumsum()
    return float(-cuts[np.argmax(hits / (calls + hits[-1]))])


def mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    known = np.sum(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / _or_nan(known, known)


def with_interval(name: str, values: np.ndarray) -> dict[str, float | None]:
    """A score and its 95% interval; None where it has no value."""
    resampled = values[1:][~np.isnan(values[1:])]
    ends = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else [np.nan] * 2
    entries = zip((name, f"{name}_low", f"{name}_high"), (values[0], *ends), strict=True)
    return {key: None if np.isnan(value) else float(value) for key, value in entries}
