"""Means with 95% confidence intervals."""

import math
from collections.abc import Iterable

import numpy as np

Z_95 = 1.959963984540054


def _student_quantile(runs: int) -> float:
    freedom = runs - 1
    if freedom < 100:
        from scipy.special import stdtrit  # Its import takes longer than most simulations.

        return float(stdtrit(freedom, 0.975))
    # The expansion in 1 / freedom is good to 7 digits here.
    terms = Z_95, (Z_95**3 + Z_95) / 4, (5 * Z_95**5 + 16 * Z_95**3 + 3 * Z_95) / 96
    terms += ((3 * Z_95**7 + 19 * Z_95**5 + 17 * Z_95**3 - 15 * Z_95) / 384,)  # type: ignore[assignment]
    return sum(term / freedom**power for power, term in enumerate(terms))


def describe(blocks: Iterable[np.ndarray]) -> dict[str, float]:
    """The mean, its interval and the standard deviation of all the values that are not NaN."""
    count, mean, squares = 0, 0.0, 0.0
    for block in blocks:
        values = block[~np.isnan(block)] if block.dtype.kind == "f" else block
        if len(values):
            block_mean = float(values.mean(dtype=np.float64))
            shift, share = block_mean - mean, len(values) / (count + len(values))
            squares += float(np.square(values - np.float64(block_mean)).sum())
            squares += shift**2 * count * share
            count, mean = count + len(values), mean + shift * share
    deviation = math.sqrt(squares / (count - 1)) if count > 1 else math.nan
    margin = _student_quantile(count) * deviation / math.sqrt(count) if count > 1 else math.nan
    mean = mean if count else math.nan
    return {"mean": mean, "low": mean - margin, "high": mean + margin, "sd": deviation}


def mean_interval(sums: np.ndarray, squares: np.ndarray, runs: int) -> tuple[np.ndarray, ...]:
    """Student's interval, from each place's sum and sum of squares."""
    mean = sums / runs
    if runs == 1:
        return mean * np.nan, mean * np.nan
    variance = np.maximum(squares - sums * mean, 0) / (runs - 1)
    margin = _student_quantile(runs) * np.sqrt(variance / runs)
    return mean - margin, mean + margin


def share_interval(successes: np.ndarray, runs: int) -> tuple[np.ndarray, ...]:
    """Wilson's interval, which keeps a width when no run, or every run, succeeds."""
    share = successes / runs
    centre = (successes + Z_95**2 / 2) / (runs + Z_95**2)
    margin = Z_95 * np.sqrt(successes * (1 - share) + Z_95**2 / 4) / (runs + Z_95**2)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
