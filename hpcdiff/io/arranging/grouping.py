"""Counting sorts of events, whose results do not depend on the number of threads."""

from collections.abc import Sequence

import numpy as np

from hpcdiff._ext import events as kernel
from hpcdiff.io.arranging.ranges import bounds, row_ranges
from hpcdiff.parallel.threads import in_threads


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def plan_groups(
    codes: np.ndarray, size: int, parts: Sequence[slice]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The offsets of the events once grouped by code, and where each part's share starts."""
    counts = in_threads(lambda part: kernel.count_codes(codes[part], size), parts)
    offsets = offsets_of(sum(counts[1:], counts[0]))
    cursors = [offsets[:-1].copy()]
    for count in counts[:-1]:
        cursors.append(cursors[-1] + count)
    return offsets, cursors


def transposed(
    offset: np.ndarray, partner: np.ndarray, size: int, delay: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The same events grouped by partner, each group in order of row."""
    ranges = row_ranges(offset)
    new_offset, cursors = plan_groups(
        partner, size, [slice(*offset[[r.start, r.stop]]) for r in ranges]
    )
    new_partner = np.empty_like(partner)
    new_delay = None if delay is None else np.empty_like(delay)

    def move(rows: slice, cursor: np.ndarray) -> None:
        kernel.transpose(
            bounds(offset, rows), partner, delay, rows.start, cursor, new_partner, new_delay
        )

    in_threads(move, ranges, cursors)
    return new_offset, new_partner, new_delay
