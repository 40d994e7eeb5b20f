"""How far a forecast is from the real series. Every measure skips the first bin."""

import math

import numpy as np

MEASURES = "volume", "dynamics"


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else math.nan


def errors(forecast: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The relative errors on volume and on dynamics; NaN where the real norm is zero."""
    miss, real = forecast[1:] - real[1:], real[1:]
    pairs = (miss, real), (np.diff(miss), np.diff(real))
    return np.array([_ratio(math.sqrt(a @ a), math.sqrt(b @ b)) for a, b in pairs])


def lagged(real: np.ndarray) -> np.ndarray:
    """The 1-time-lag predictor."""
    return np.concatenate([[0], real[:-1]])


def gains(forecast: np.ndarray, real: np.ndarray) -> np.ndarray:
    """1 - error / the lag predictor's error, on volume and on dynamics."""
    pairs = zip(errors(forecast, real), errors(lagged(real), real), strict=True)
    return np.array([1 - _ratio(own, baseline) for own, baseline in pairs])


def mean_gains(volumes: np.ndarray, changes: np.ndarray) -> dict[str, float]:
    """Each measure's mean over the topics where it is defined, and the mean of the two."""
    volume, dynamics = defined_mean(volumes), defined_mean(changes)
    return {
        "gain_volume": volume,
        "gain_dynamics": dynamics,
        "gain_overall": (volume + dynamics) / 2,
    }


def defined_mean(values: np.ndarray) -> float:
    return _ratio(np.nansum(values), (~np.isnan(values)).sum())


def adjustment(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """The c that brings c * forecast nearest to real, over (forecast, real) pairs; 1 if unknown."""
    squares = sum(forecast[1:] @ forecast[1:] for forecast, _ in pairs)
    products = sum(forecast[1:] @ real[1:] for forecast, real in pairs)
    return float(products / squares) if squares > 0 else 1.0
