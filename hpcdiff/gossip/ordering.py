"""Cleaning calls and putting them in order of time, one stretch of time to each rank."""

from typing import Any

import numpy as np

from hpcdiff._ext import call_order as kernel
from hpcdiff.errors import require
from hpcdiff.parallel.exchange import exchange, split
from hpcdiff.parallel.partition import boundary
from hpcdiff.parallel.world import World

CALL = np.dtype([("start", "f8"), ("end", "f8"), ("caller", "i4"), ("callee", "i4")])
MOST_CALLS_ON_A_RANK = 10**9  # Rows and labels within a rank are 32-bit.

_CALLS_IN_A_SPAN = 8192  # A span is sorted within the second-level cache.
_MOST_SPANS = 4096  # Dealing to more places at once is slower than sorting longer spans.
_SAMPLES_FOR_A_SPAN = 16


def order_calls(
    world: World, columns: tuple[np.ndarray, ...], codes: int, keep_missed: bool = False
) -> tuple[np.ndarray, dict[str, int]]:
    """This rank's stretch of calls, in order of (start, caller, callee), and what was met.

    `columns` are caller, callee, start and duration for this rank's share of the rows.
    """
    start = columns[2]
    cuts = _cuts(world, start)
    spans = kernel.Spans(cuts, keep_missed)
    tally, missed, unsorted = spans.tally(*columns)
    total = world.sum(tally)
    own_counts, counts, self_calls = tally[:-2], total[:-2], int(total[-2])
    offset = _offsets(counts)
    bounds = np.array([boundary(offset, rank, world.size) for rank in range(world.size + 1)])
    require(
        np.diff(offset[bounds]).max() <= MOST_CALLS_ON_A_RANK,
        f"a rank can hold at most {MOST_CALLS_ON_A_RANK:,} calls; use more ranks",
    )
    mine = slice(*bounds[world.rank : world.rank + 2])

    # Own rows go straight to their spans; the rest are laid out in the order they leave in.
    leaving_counts = own_counts.copy()
    leaving_counts[mine] = 0
    leaving = np.empty(leaving_counts.sum(), CALL)
    calls = np.empty(counts[mine].sum(), CALL)
    address = _addresses(leaving, leaving_counts)
    address[mine] = _addresses(calls, counts[mine])
    spans.deal(*columns, address)
    by_rank = split(leaving_counts, np.diff(bounds))
    parts = split(leaving, [part.sum() for part in by_rank])
    arrived = exchange(world, dict(enumerate(parts)), calls)
    del leaving, parts
    arrived_counts = world.alltoall(by_rank)
    for part, sizes in zip(
        split(arrived, [sizes.sum() for sizes in arrived_counts]), arrived_counts, strict=True
    ):
        kernel.place(part, sizes, address[mine])
    del arrived, part

    kept, ties = kernel.sort_spans(calls, counts[mine], codes)
    edges = [edge for edge in world.allgather(np.r_[start[:1], start[-1:]]) if len(edge)]
    seams = np.concatenate([[], *edges])[1:-1]
    met = world.sum(np.array([len(start), kept, missed, len(calls) - kept, ties, unsorted]))
    names = "rows", "calls", "missed_calls", "duplicates", "ties", "unsorted_rows"
    report: dict[str, Any] = dict(zip(names, met.tolist(), strict=True), self_calls=self_calls)
    report["unsorted_rows"] += int((seams[1::2] < seams[::2]).sum())
    return calls[:kept], report


def pair_keys(calls: np.ndarray) -> np.ndarray:
    """One integer for each call's two subscribers, whoever called: the lower code comes first."""
    keys = np.minimum(calls["caller"], calls["callee"], dtype=np.int64)
    keys <<= 32
    keys |= np.maximum(calls["caller"], calls["callee"])
    return keys


def distinct(keys: np.ndarray) -> np.ndarray:
    """Like np.unique, but several times as fast on many integers. It reorders `keys`."""
    keys.sort()
    return keys[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]]


def _cuts(world: World, start: np.ndarray) -> np.ndarray:
    """Quantiles of the starts. They balance the work, and cannot change the result."""
    rows = world.sum(len(start))
    spans = max(min(rows // _CALLS_IN_A_SPAN, _MOST_SPANS), 16 * world.size)
    step = max(1, rows // (spans * _SAMPLES_FOR_A_SPAN))
    sample = np.sort(np.concatenate(world.allgather(start[::step].copy())))
    return np.unique(sample[_SAMPLES_FOR_A_SPAN::_SAMPLES_FOR_A_SPAN])


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(counts)]


def _addresses(calls: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (calls.ctypes.data + CALL.itemsize * _offsets(counts)[:-1]).astype(np.uint64)
