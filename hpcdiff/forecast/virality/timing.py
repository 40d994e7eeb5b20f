"""What the first window says with the nodes' names left out."""

import numpy as np

from hpcdiff.forecast.virality.windows import Events

_SHARES_OF_WINDOW = (0, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 9 / 10)
_MEMORIES = (0.15, 0.5)  # In windows.
SMOOTH_COLUMNS = 7  # The first features, which suit a linear model.


def shares(early: Events, window: float) -> np.ndarray:
    """Delays in windows, rounded so that the time unit leaves no trace."""
    return np.round(early.delay / window, 6)


def recency(early: Events, window: float) -> np.ndarray:
    """A weight for each event: 1 at the window's end, and fading before it."""
    return np.exp(2 * (shares(early, window) - 1))


def timing_features(early: Events, window: float) -> np.ndarray:
    share, count = shares(early, window), early.sizes
    first, last = early.offset[:-1], early.offset[1:] - 1
    gap = np.diff(share, append=0)
    gap[last] = 1 - share[last]
    by_then = [early.total(share <= limit) for limit in _SHARES_OF_WINDOW]
    heat = [np.log(0.01 + early.total(np.exp((share - 1) / memory))) for memory in _MEMORIES]
    smooth = [np.log(count), *heat, count == 1, share[last], early.total(share) / count]
    return np.column_stack(
        [
            *smooth,
            by_then[5] / count,
            *np.log(by_then),
            np.log1p(count - by_then[5]),
            np.log1p(count - by_then[6]),
            *(column - np.log(count) for column in heat),
            gap[first],
            np.maximum.reduceat(gap, first),
        ]
    )


def time_of_day(early: Events, day: float | None) -> np.ndarray:
    """Two columns, or none if times have no unit."""
    if day is None:
        return np.empty((len(early), 0))
    angle = np.round(early.start / day % 1, 6) * 2 * np.pi
    return np.column_stack([np.sin(angle), np.cos(angle)])
