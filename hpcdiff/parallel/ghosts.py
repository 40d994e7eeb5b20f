"""A table spread over ranks. Each host keeps one copy (a ghost) of every remote row it reads."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hpcdiff.parallel.hosts import Host

# What a rank may have posted at once, in each direction.
MOST_MESSAGES = 64
MOST_BYTES = 16 * 2**20

# A peer's rows leave in about this many messages, so that all but the last overlap computing.
_MESSAGES_PER_PEER = 32
_SMALLEST_MESSAGE_BYTES = 64 * 2**10
_LARGEST_MESSAGE_BYTES = 2**20
_POLLS = 8  # Over TCP, one poll moves only about 64 KiB.


def message_cuts(rows: int, row_bytes: int) -> list[int]:
    """Where the rows bound for one peer are cut into messages. Both ends work this out."""
    even = rows * row_bytes // _MESSAGES_PER_PEER
    size = min(max(even, _SMALLEST_MESSAGE_BYTES), _LARGEST_MESSAGE_BYTES)
    return [*range(0, rows, max(1, size // row_bytes)), rows]


def receiver(owner: Any, host_ranks: Any) -> Any:
    """The rank of a host that takes in an owner's rows for all of them."""
    return np.asarray(host_ranks)[owner % len(host_ranks)]


class _Message(NamedTuple):
    """All ranks post messages in the order of the first three fields.

    The earliest unfinished message is then posted at both ends, so bounds cannot deadlock.
    """

    ready: float  # the share of the sender's rows that must be finished first
    sender: int
    receiver: int
    rows: np.ndarray | slice  # in the table of the rank at this end
    size: int


class _Queue:
    """Messages in one direction, of which a bounded number are posted."""

    def __init__(self, messages: list[_Message], post: Callable[[_Message], Any]) -> None:
        self._messages, self._post = sorted(messages, key=lambda message: message[:3]), post
        self.waiting: deque[_Message] = deque()
        self.posted: list[Any] = []
        self._sizes: list[int] = []

    def restart(self) -> None:
        self.waiting.extend(self._messages)

    def advance(self, ready: float) -> None:
        if self.posted and (done := type(self.posted[0]).Testsome(self.posted)):
            for index in sorted(done, reverse=True):
                del self.posted[index], self._sizes[index]
        while (
            self.waiting
            and self.waiting[0].ready <= ready
            and len(self.posted) < MOST_MESSAGES
            and sum(self._sizes) + self.waiting[0].size <= MOST_BYTES
        ):
            self._sizes.append(self.waiting[0].size)
            self.posted.append(self._post(self.waiting.popleft()))


class GhostTable:
    """`table` holds the global rows `held`, in order, and is shared by the ranks of a host.

    `held` is the same on all of them, and includes all that they own. `own` is the part that
    this rank writes. A refresh is `begin`, then `publish` as own rows are finished, then
    `finish`. Nothing may read the table in between, since messages land directly in it.
    """

    def __init__(self, host: Host, bounds: np.ndarray, held: np.ndarray, words: int) -> None:
        world = host.world
        self._host = host
        self._comm: Any = world.comm
        self.table = host.shared_array((len(held), words), np.int32)
        edges = np.searchsorted(held, bounds.astype(held.dtype))
        self.own = self.table[edges[world.rank] : edges[world.rank + 1]]
        self.ghost_rows = len(held) - int(np.diff(edges)[host.ranks].sum())
        owners = np.arange(world.size)
        mine = (receiver(owners, host.ranks) == world.rank) & ~np.isin(owners, host.ranks)
        wanted = [
            held[edges[p] : edges[p + 1]] - np.int32(bounds[p]) if mine[p] else held[:0]
            for p in owners
        ]

        def cut(rows: np.ndarray, sender: int) -> list[tuple[float, int, int]]:
            cuts = message_cuts(len(rows), 4 * words)
            owned = bounds[sender + 1] - bounds[sender]
            return [((int(rows[b - 1]) + 1) / owned, a, b) for a, b in pairwise(cuts)]

        incoming = [
            _Message(ready, p, world.rank, slice(edges[p] + a, edges[p] + b), 4 * words * (b - a))
            for p, rows in enumerate(wanted)
            for ready, a, b in cut(rows, p)
        ]
        outgoing = [
            _Message(ready, world.rank, p, rows[a:b], 4 * words * (b - a))
            for p, rows in enumerate(world.alltoall(wanted))
            for ready, a, b in cut(rows, world.rank)
        ]
        self._receives, self._sends = _Queue(incoming, self._receive), _Queue(outgoing, self._send)
        self.has_messages = bool(incoming or outgoing)

    def _receive(self, message: _Message) -> Any:
        return self._comm.Irecv(self.table[message.rows], message.sender)

    def _send(self, message: _Message) -> Any:
        """Synchronous, so that unexpected messages cannot pile up on a slow receiver."""
        return self._comm.Issend(self.own.take(message.rows, axis=0), message.receiver)

    def begin(self) -> None:
        self._sends.restart()
        self._receives.restart()
        self._receives.advance(1)

    def publish(self, finished_rows: int) -> None:
        """Send what is ready, and poll: most transports move data only inside MPI calls."""
        for _ in range(_POLLS):
            self._sends.advance(finished_rows / max(1, len(self.own)))
            self._receives.advance(1)

    def finish(self) -> None:
        while any(queue.waiting or queue.posted for queue in (self._sends, self._receives)):
            self.publish(len(self.own))
        self._host.synchronise()

    def refresh(self) -> None:
        self.begin()
        self.finish()
