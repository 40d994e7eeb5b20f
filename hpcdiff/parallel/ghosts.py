"""A table spread over ranks, with local copies (ghosts) of the remote rows that a rank reads."""

from collections import deque
from itertools import pairwise
from typing import Any

import numpy as np

from hpcdiff.parallel.world import World

# A peer's rows leave in about this many messages, so that all but the last overlap computing.
_MESSAGES_PER_PEER = 32
_SMALLEST_MESSAGE_BYTES = 64 * 2**10
_LARGEST_MESSAGE_BYTES = 2 * 2**20
_POLLS = 16  # Over TCP, one poll moves only about 64 KiB.
_DENSE_SHARE = 0.7  # Packing a row costs about as much as moving it between ranks on a host.


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 table that starts on a cache line."""
    flat = np.zeros(rows * width + 16, np.float32)
    skip = -flat.ctypes.data % 64 // 4
    return flat[skip : skip + rows * width].reshape(rows, width)


def message_cuts(rows: int, row_bytes: int) -> list[int]:
    """Where the rows bound for one peer are cut into messages. Both ends work this out."""
    even = rows * row_bytes // _MESSAGES_PER_PEER
    size = min(max(even, _SMALLEST_MESSAGE_BYTES), _LARGEST_MESSAGE_BYTES)
    return [*range(0, rows, max(1, size // row_bytes)), rows]


def fill_dense_ranges(needed: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Hold all of a peer's rows when most are needed: it can then send them without packing."""
    edges = np.searchsorted(needed, bounds)
    counts, sizes = np.diff(edges), np.diff(bounds)
    parts, done = [], 0
    for peer in np.flatnonzero((counts >= _DENSE_SHARE * sizes) & (counts < sizes)):
        parts += [needed[done : edges[peer]], np.arange(*bounds[peer : peer + 2], dtype=np.int32)]
        done = edges[peer + 1]
    return np.concatenate([*parts, needed[done:]])


class GhostTable:
    """`table` holds the global rows `held`, in order; `own` is the part that this rank writes.

    A refresh is `begin`, then `publish` as own rows are finished, then `finish`. Nothing may read
    the ghosts in between, since messages land directly in them.
    """

    def __init__(self, world: World, bounds: np.ndarray, held: np.ndarray, width: int) -> None:
        self._comm: Any = world.comm
        self.table = aligned_zeros(len(held), width)
        edges = np.searchsorted(held, bounds).tolist()
        self.own = self.table[edges[world.rank] : edges[world.rank + 1]]

        wanted = [held[start:end] for start, end in pairwise(edges)]
        wanted[world.rank] = held[:0]
        self._incoming = [
            (peer, self.table[edges[peer] + start : edges[peer] + end])
            for peer, rows in enumerate(wanted)
            for start, end in pairwise(message_cuts(len(rows), 4 * width))
        ]
        outgoing = [
            (int(rows[end - 1] - bounds[world.rank]), peer, rows[start:end] - bounds[world.rank])
            for peer, rows in enumerate(world.alltoall(wanted))
            for start, end in pairwise(message_cuts(len(rows), 4 * width))
        ]
        self._outgoing = sorted(outgoing, key=lambda message: message[0])
        self._unsent: deque[tuple[int, int, np.ndarray]] = deque()
        self._sends: deque[Any] = deque()
        self._receives: deque[Any] = deque()

    @property
    def ghost_rows(self) -> int:
        return len(self.table) - len(self.own)

    def begin(self) -> None:
        self._unsent.extend(self._outgoing)
        self._receives.extend(self._comm.Irecv(block, peer) for peer, block in self._incoming)

    def publish(self, finished_rows: int) -> None:
        """Send what is ready, and poll: most transports move data only inside MPI calls."""
        while self._unsent and self._unsent[0][0] < finished_rows:
            last, peer, rows = self._unsent.popleft()
            contiguous = last - rows[0] + 1 == len(rows)
            block = self.own[rows[0] : last + 1] if contiguous else self.own.take(rows, axis=0)
            self._sends.append(self._comm.Isend(block, peer))  # The request keeps `block` alive.
        for requests in self._receives, self._sends:
            misses = 0
            while requests and misses < _POLLS:
                if requests[0].Test():
                    requests.popleft()
                else:
                    misses += 1

    def finish(self) -> None:
        self.publish(len(self.own))
        for requests in self._receives, self._sends:
            while requests:
                requests.popleft().Wait()

    def refresh(self) -> None:
        self.begin()
        self.finish()
