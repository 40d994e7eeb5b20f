"""Cutting events and rows into ranges, and working through them on an import's threads."""

from collections.abc import Callable, Collection, Iterator
from itertools import pairwise

import numpy as np

from hpcdiff.parallel.threads import map_ahead
from hpcdiff.parallel.world import allowed_cores

_MOST_THREADS = 4  # The kernels wait on memory.
_EVENTS_PER_THREAD = 1 << 17


def thread_count() -> int:
    return min(len(allowed_cores()), _MOST_THREADS)


def event_ranges(events: int) -> list[slice]:
    """One range for each thread."""
    threads = max(1, min(thread_count(), events // _EVENTS_PER_THREAD))
    return [slice(events * i // threads, events * (i + 1) // threads) for i in range(threads)]


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def row_ranges(offset: np.ndarray, events: int) -> list[slice]:
    """Ranges of whole rows. Each has fewer than `events` events before its last row."""
    starts = np.searchsorted(offset, np.arange(0, offset[-1], events))
    starts = starts[offset[starts] < offset[-1]]
    return [slice(a, b) for a, b in pairwise([*starts.tolist(), len(offset) - 1]) if a < b]


def in_order[T, R](work: Callable[[T], R], items: Collection[T]) -> Iterator[R]:
    return map_ahead(work, items, thread_count())
