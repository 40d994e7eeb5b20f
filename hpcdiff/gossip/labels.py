"""Giving each call the label of its tree: the row of the tree's first call.

A rank first labels its calls without knowing the labels of earlier ranks. That settles every call
which follows none of theirs, and only the few others are swept again once those labels arrive.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

import hpcdiff._ext.call_sweep as kernel
from hpcdiff.memory import require_memory
from hpcdiff.parallel.exchange import exchange
from hpcdiff.parallel.world import World

_CHUNK_CALLS = 2**19
_UNKNOWN = -1


@dataclass(frozen=True)
class Sweep:
    codes: int
    gap: float
    push: bool
    longest: float  # of the durations on this rank

    def label(
        self, calls: np.ndarray, earlier: np.ndarray, earlier_labels: np.ndarray
    ) -> np.ndarray:
        """Each chunk starts afresh from the calls still open, which bounds the working memory."""
        state = np.zeros(self.codes * kernel.SUBSCRIBER_BYTES, np.uint8)
        labels, room = np.empty(len(calls), np.int32), np.empty(0, np.uint8)
        done = 0
        while done < len(calls):
            chunk = calls[done : done + max(_CHUNK_CALLS, 2 * len(earlier))]
            found = labels[done : done + len(chunk)]
            if len(room) < (needed := kernel.CALL_BYTES * (len(earlier) + len(chunk) + 1)):
                work = f"following the {len(earlier):,} calls within one gap"
                require_memory(calls.nbytes + 2 * needed, work, "use a shorter gap")
                room = np.empty(needed + needed // 4, np.uint8)
            kernel.sweep(
                earlier, earlier_labels, chunk, done, self.gap, self.push, state, room, found
            )
            now = chunk["start"][-1]
            old, new = kernel.still_open(earlier, now, self.gap), self.open_at(chunk, now)
            earlier = np.concatenate([earlier.take(old), chunk.take(new)])
            earlier_labels = np.concatenate([earlier_labels[old], found[new]])
            done += len(chunk)
        return labels

    def open_at(self, calls: np.ndarray, time: float) -> np.ndarray:
        """The rows of this rank's `calls` that one starting at `time` or later might follow."""
        # Twice the reach leaves room for rounding.
        first = bisect_left(calls["start"], time - 2 * (self.gap + self.longest))
        return first + kernel.still_open(calls[first:], time, self.gap)


def label_calls(world: World, calls: np.ndarray, sweep: Sweep) -> tuple[np.ndarray, ...]:
    """The labels of `calls`; then later ranks' calls in trees that start here, and their labels.

    Own calls in trees that start on an earlier rank have a negative label.
    """
    first_rows = np.cumsum([0, *world.allgather(len(calls))])
    wanted = _rows_wanted_later(world, calls, sweep)
    earlier = exchange(world, {rank: calls.take(rows) for rank, rows in wanted.items()}, calls)
    labels = sweep.label(calls, earlier, np.full(len(earlier), _UNKNOWN, np.int32))
    waiting = np.flatnonzero(labels == _UNKNOWN) if len(earlier) else np.empty(0, np.int64)
    followers, roots = calls.take(waiting), np.full(len(waiting), _UNKNOWN)

    def global_labels(rows: np.ndarray) -> np.ndarray:
        known = labels[rows] + first_rows[world.rank]
        foreign = labels[rows] == _UNKNOWN
        known[foreign] = roots[np.searchsorted(waiting, rows[foreign])]
        return known

    # One round is enough unless a chain of calls runs right through some rank's stretch.
    settled = not len(waiting)
    while world.sum(int(not settled)):
        known = {rank: global_labels(rows) for rank, rows in wanted.items()}
        earlier_roots = exchange(world, known, roots)
        if not settled and (earlier_roots != _UNKNOWN).all():
            distinct, order = np.unique(earlier_roots, return_inverse=True)
            negative = (order - len(distinct)).astype(np.int32)
            roots, settled = distinct[sweep.label(followers, earlier, negative)], True

    owner = np.searchsorted(first_rows, roots, "right") - 1
    leaving = {rank: np.flatnonzero(owner == rank) for rank in np.unique(owner).tolist()}
    late = exchange(world, {rank: followers.take(rows) for rank, rows in leaving.items()}, calls)
    late_roots = exchange(world, {rank: roots[rows] for rank, rows in leaving.items()}, roots)
    return labels, late, (late_roots - first_rows[world.rank]).astype(np.int32)


def _rows_wanted_later(world: World, calls: np.ndarray, sweep: Sweep) -> dict[int, np.ndarray]:
    """For each later rank, the calls here that are still open when its first call starts."""
    return {
        rank: sweep.open_at(calls, first[0])
        for rank, first in enumerate(world.allgather(calls["start"][:1].tolist()))
        if rank > world.rank and first
    }
