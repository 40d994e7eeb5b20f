"""Contiguous ranges of rows, balanced by events."""

import bisect

import numpy as np

from hpcdiff.parallel.world import World


def boundary(offset: np.ndarray, part: int, parts: int) -> int:
    """The first row of `part`: the cut nearest to its fair share. Reads O(log rows) offsets."""
    rows = len(offset) - 1
    if part in (0, parts):
        return rows if part else 0
    target = int(offset[rows]) * part // parts
    row = bisect.bisect_left(offset, target)
    return row - 1 if row and target - offset[row - 1] < offset[row] - target else row


def partition(offset: np.ndarray, world: World) -> np.ndarray:
    """Bounds such that rank r owns rows bounds[r]:bounds[r + 1], which may be none."""
    starts = world.allgather(boundary(offset, world.rank, world.size))
    return np.array([*starts, len(offset) - 1], np.int64)
