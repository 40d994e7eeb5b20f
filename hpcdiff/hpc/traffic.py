"""Exactly what any number of ranks and hosts would hold and send, by the trainer's own rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from hpcdiff._ext.shards import mark_rows, marked_rows
from hpcdiff.embedding.division import divide
from hpcdiff.embedding.layer import TASKS_BETWEEN_POLLS
from hpcdiff.embedding.shard import Shard, read_shard
from hpcdiff.embedding.side import TASK_COST
from hpcdiff.embedding.silence import draw_pools, row_costs, whole_weights
from hpcdiff.errors import require
from hpcdiff.io.storage.cascades import CascadeData, Rows
from hpcdiff.parallel.ghosts import message_cuts, receiver
from hpcdiff.parallel.world import World
from hpcdiff.rng import stream_key

STAGES = 32  # A half-step is cut into this many equal parts, to say when rows can leave.


@dataclass(frozen=True)
class Traffic:
    """One side's half-step. Each array has an entry, or a row of STAGES entries, per rank."""

    host: np.ndarray
    events: np.ndarray
    rows: np.ndarray
    costs: np.ndarray  # see row_costs
    rows_in: np.ndarray  # for its whole host, by the stage at whose end their owner sends them
    rows_out: np.ndarray
    messages_in: np.ndarray
    messages_out: np.ndarray
    peers: np.ndarray  # that it receives from

    def by_host(self, values: np.ndarray) -> np.ndarray:
        """The sum over each host's ranks."""
        return np.add.reduceat(values, np.unique(self.host, return_index=True)[1])


class _Outline:
    """A whole side without its events: what does not depend on the ranks."""

    def __init__(self, stored: Rows, name: str, seed: int) -> None:
        self.stored, self._offset = stored, stored.offset[:]
        self.hubs, bounds = divide(self._offset, World(), 1)
        sizes = self.hubs.sizes(np.diff(self._offset), *bounds)
        self.events = np.append(0, np.cumsum(sizes))
        self.costs = np.append(0, np.cumsum(row_costs(sizes)))
        nothing = np.empty(0)
        parts = Shard(self.hubs, bounds, 0, self.events, nothing, nothing, nothing).parts()
        key = stream_key(seed, "pool", name)
        self.pools = draw_pools(whole_weights(sizes, parts), 0, key, World())[0].ravel()

    def bounds(self, ranks: int) -> np.ndarray:
        return divide(self._offset, World(), ranks)[1]

    def held(self, own: np.ndarray, readers: Shard) -> np.ndarray:
        """The table of a host that owns rows own[0]:own[1], and has `readers` on the other side."""
        partner, marks = readers.partner, np.zeros(len(self.events) // 64 + 1, np.uint64)
        inside = partner.min(initial=0) >= 0 and partner.max(initial=0) < self.hubs.real_rows
        require(inside, "the data file is damaged: an event refers to a row that it lacks")
        self.hubs.redirect(partner, readers.offset, readers.first)
        for rows in partner, np.arange(own[0], own[1], dtype=np.int32), self.pools:
            mark_rows(marks, rows)
        return marked_rows(marks)


class TrafficCounter:
    """Keeps only the offsets in memory, and reads the events one host's slice at a time."""

    def __init__(self, data: CascadeData, row_bytes: int, threads: int = 1, seed: int = 0) -> None:
        self._sides = _Outline(data.cascades, "cascades", seed), _Outline(data.nodes, "nodes", seed)
        self._poll = TASK_COST * TASKS_BETWEEN_POLLS * threads
        self._cuts = cache(partial(_message_spans, row_bytes=row_bytes))

    def count(self, ranks: int, ranks_per_host: int = 1) -> tuple[Traffic, Traffic]:
        """The cascades' half-step, and the nodes'. Ranks fill one host before the next."""
        cascades, nodes = self._sides
        by_cascade, by_node = cascades.bounds(ranks), nodes.bounds(ranks)
        return (
            self._half_step(cascades, by_cascade, nodes, by_node, ranks_per_host),
            self._half_step(nodes, by_node, cascades, by_cascade, ranks_per_host),
        )

    def _half_step(
        self, side: _Outline, bounds: np.ndarray, other: _Outline, slices: np.ndarray, per_host: int
    ) -> Traffic:
        """Rank r owns rows bounds[r]:bounds[r + 1] of `side`, and likewise `slices` of `other`."""
        ranks = len(bounds) - 1
        rows_in, rows_out = np.zeros((2, ranks, STAGES), np.int64)
        messages_in, messages_out, peers = np.zeros((3, ranks), np.int64)
        stage_of_row = self._stages(side.costs, bounds)
        narrow_bounds = bounds.astype(np.int32)  # Or each search would widen `held`.
        for first in range(0, ranks if ranks > per_host else 0, per_host):
            ends = [first, min(first + per_host, ranks)]
            local = np.arange(*ends)
            held = side.held(bounds[ends], read_shard(other.stored, other.hubs, slices[ends], 0, 0))
            edges = np.searchsorted(held, narrow_bounds)
            wanted = np.diff(edges)
            wanted[local] = 0
            owner, end, size = _messages(wanted, self._cuts)
            stage, taker = stage_of_row[held[end + edges[owner] - 1]], receiver(owner, local)
            np.add.at(rows_in.reshape(-1), taker * STAGES + stage, size)
            np.add.at(rows_out.reshape(-1), owner * STAGES + stage, size)
            np.add.at(messages_in, taker, 1)
            np.add.at(messages_out, owner, 1)
            np.add.at(peers, receiver(np.flatnonzero(wanted), local), 1)
        events, rows, costs = np.diff([side.events[bounds], bounds, side.costs[bounds]])
        host = np.arange(ranks) // per_host
        return Traffic(
            host, events, rows, costs, rows_in, rows_out, messages_in, messages_out, peers
        )

    def _stages(self, offset: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """For each row, the stage of the first poll after it is finished. `offset` sums costs."""
        first, cost = offset[bounds[:-1], None], np.diff(offset[bounds])[:, None]
        polled = cost * np.arange(1, STAGES + 1) // STAGES // self._poll * self._poll
        polled[:, -1:] = cost
        ends = np.searchsorted(offset, first + polled).clip(bounds[:-1, None], bounds[1:, None])
        ends[:, -1] = bounds[1:]
        stages = np.tile(np.arange(STAGES, dtype=np.uint8), len(ends))
        return np.repeat(stages, np.diff(ends.ravel(), prepend=0))


def _message_spans(rows: int, row_bytes: int) -> np.ndarray:
    """The end and the size of each message that carries one peer's rows."""
    cuts = np.array(message_cuts(rows, row_bytes))
    return np.stack([cuts[1:], np.diff(cuts)])


def _messages(
    wanted: np.ndarray, spans_of: Callable[[int], np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The owner, end and size of every message, given the rows wanted from each owner."""
    distinct, which = np.unique(wanted, return_inverse=True)  # Few counts differ.
    spans = [spans_of(rows) for rows in distinct.tolist()]
    lengths = np.array([span.shape[1] for span in spans])
    owner = np.repeat(np.arange(len(wanted)), lengths[which])
    shift = np.cumsum(lengths)[which] - np.cumsum(lengths[which])
    end, size = np.concatenate(spans, axis=1).take(np.arange(len(owner)) + shift[owner], axis=1)
    return owner, end, size
