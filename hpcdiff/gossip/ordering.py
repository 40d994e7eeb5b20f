"""Cleaning calls and putting them in order of time, one stretch of time to each rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import hpcdiff._ext.call_order as kernel
from hpcdiff.errors import require
from hpcdiff.parallel.exchange import exchange, split
from hpcdiff.parallel.partition import boundary
from hpcdiff.parallel.world import World

CALL = np.dtype([("start", "f8"), ("end", "f8"), ("caller", "i4"), ("callee", "i4")])
MOST_CALLS_ON_A_RANK = 10**9  # Rows and labels within a rank are 32-bit.

_CALLS_IN_A_SPAN = 8192  # A span is sorted within the second-level cache.
_MOST_SPANS = 4096  # Dealing to more places at once is slower than sorting longer spans.
_SAMPLES_FOR_A_SPAN = 16
_ROWS_IN_A_ROUND = 2**20  # Rows leave in rounds, so that those in transit take little memory.


@dataclass(frozen=True)
class Stretch:
    """One rank's stretch of time."""

    calls: np.ndarray  # in order of (start, caller, callee)
    longest: float  # of their durations
    report: dict[str, int]  # what was met on all ranks


def order_calls(
    world: World, columns: tuple[np.ndarray, ...], codes: int, keep_missed: bool = False
) -> Stretch:
    """`columns` are caller, callee, start and duration for this rank's share of the rows."""
    start = columns[2]
    spans = kernel.Spans(_cuts(world, start), keep_missed)
    firsts = range(0, max(1, *world.allgather(len(start))), _ROWS_IN_A_ROUND)
    rounds = [[column[row : row + _ROWS_IN_A_ROUND] for column in columns] for row in firsts]
    tallies, missed, unsorted = zip(*(spans.tally(*rows) for rows in rounds), strict=True)
    own_tally = np.sum(tallies, axis=0)
    total = world.sum(own_tally)
    offset = _offsets(total[:-2])
    bounds = np.array([boundary(offset, rank, world.size) for rank in range(world.size + 1)])
    require(
        np.diff(offset[bounds]).max() <= MOST_CALLS_ON_A_RANK,
        f"a rank can hold at most {MOST_CALLS_ON_A_RANK:,} calls; use more ranks",
    )
    counts = total[bounds[world.rank] : bounds[world.rank + 1]]
    calls = np.empty(counts.sum(), CALL)
    cursors = _addresses(calls, counts)
    for rows, tally in zip(rounds, tallies, strict=True):
        _deal(world, spans, rows, tally[:-2], bounds, cursors)

    kept, ties, longest = kernel.sort_spans(calls, counts, codes)
    own = [len(start), own_tally[-2], sum(missed), len(calls) - kept, kept, ties, sum(unsorted)]
    names = "rows", "self_calls", "missed_calls", "duplicates", "calls", "ties", "unsorted_rows"
    report = dict(zip(names, world.sum(np.array(own)).tolist(), strict=True))
    edges = [rows[2][[0, -1]] for rows in rounds if len(rows[2])]
    seams = np.concatenate(world.allgather(np.ravel(edges)))[1:-1]
    report["unsorted_rows"] += int((seams[1::2] < seams[::2]).sum())
    return Stretch(calls[:kept], longest, report)


def _deal(
    world: World,
    spans: kernel.Spans,
    rows: list[np.ndarray],
    counts: np.ndarray,
    bounds: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Own rows go straight to their spans' cursors; the rest are laid out to leave."""
    mine = slice(*bounds[world.rank : world.rank + 2])
    counts[mine] = 0
    leaving = np.empty(counts.sum(), CALL)
    address = _addresses(leaving, counts)
    address[mine] = cursors
    spans.deal(*rows, address)
    cursors[:] = address[mine]
    by_rank = split(counts, np.diff(bounds))
    sizes: Any = np.diff(_offsets(counts)[bounds])
    arrived = exchange(world, dict(enumerate(split(leaving, sizes))), leaving)
    by_sender = np.array(world.alltoall(by_rank))
    for part, sizes in zip(split(arrived, by_sender.sum(axis=1)), by_sender, strict=True):
        kernel.place(part, sizes, cursors)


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
