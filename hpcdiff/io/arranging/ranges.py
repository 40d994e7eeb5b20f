"""Cutting events and rows into a range for each of an import's threads."""

from itertools import pairwise

import numpy as np

from hpcdiff.parallel.world import allowed_cores

_MOST_THREADS = 4  # The kernels wait on memory, and each thread needs its own counts.
_EVENTS_PER_THREAD = 1 << 17


def event_ranges(events: int) -> list[slice]:
    """One range for each thread."""
    threads = max(1, min(len(allowed_cores()), _MOST_THREADS, events // _EVENTS_PER_THREAD))
    return [slice(events * i // threads, events * (i + 1) // threads) for i in range(threads)]


def row_ranges(offset: np.ndarray) -> list[slice]:
    """One range of rows for each thread, balanced by events."""
    starts = np.searchsorted(offset, [part.start for part in event_ranges(int(offset[-1]))])
    return [slice(a, b) for a, b in pairwise([*starts.tolist(), len(offset) - 1])]


def bounds(offset: np.ndarray, rows: slice) -> np.ndarray:
    return offset[rows.start : rows.stop + 1]
