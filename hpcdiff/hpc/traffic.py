"""Exactly what each of any number of ranks would hold and send, by the trainer's own rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from hpcdiff._ext.shards import rows_read
from hpcdiff.embedding.layer import TASKS_BETWEEN_POLLS
from hpcdiff.embedding.learner import EVENTS_PER_TASK
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.storage.cascades import CascadeData, Column
from hpcdiff.parallel.ghosts import fill_dense_ranges, message_cuts
from hpcdiff.parallel.partition import boundary

STAGES = 32  # A half-step is cut into this many equal parts, to say when rows can leave.


@dataclass(frozen=True)
class Traffic:
    """One side's half-step. Each array has an entry, or a row of STAGES entries, per rank."""

    events: np.ndarray
    rows: np.ndarray
    rows_in: np.ndarray  # by the stage at whose end their owner sends them
    rows_out: np.ndarray
    rows_packed: np.ndarray  # of those sent, the ones copied together first
    messages_in: np.ndarray
    messages_out: np.ndarray
    peers: np.ndarray  # that it receives from


class TrafficCounter:
    """Keeps only the offsets in memory, and reads the events one rank's slice at a time."""

    def __init__(self, data: CascadeData, row_bytes: int, threads: int = 1) -> None:
        self._sides = data.cascades, data.nodes
        self._offsets = [side.offset[:] for side in self._sides]
        self._poll = EVENTS_PER_TASK * TASKS_BETWEEN_POLLS * threads
        self._cuts = cache(partial(_message_spans, row_bytes=row_bytes))

    def count(self, ranks: int) -> tuple[Traffic, Traffic]:
        """The cascades' half-step, and the nodes'."""
        offsets = self._offsets
        bounds = [np.array([boundary(o, r, ranks) for r in range(ranks + 1)]) for o in offsets]
        slices = [offset[cuts] for offset, cuts in zip(offsets, bounds, strict=True)]
        return (
            self._half_step(offsets[0], bounds[0], self._sides[1].partner, slices[1]),
            self._half_step(offsets[1], bounds[1], self._sides[0].partner, slices[0]),
        )

    def _half_step(
        self, offset: np.ndarray, bounds: np.ndarray, partner: Column, slices: np.ndarray
    ) -> Traffic:
        """Rank r owns rows bounds[r]:bounds[r + 1], and reads partner[slices[r]:slices[r + 1]]."""
        ranks, total = len(bounds) - 1, int(bounds[-1])
        rows_in, rows_out = np.zeros((2, ranks, STAGES), np.int64)
        packed, messages_in, messages_out, peers = np.zeros((4, ranks), np.int64)
        stage_of_row = self._stages(offset, bounds)
        narrow_bounds = bounds.astype(np.int32)  # Or each search would widen `held`.
        for rank in range(ranks if ranks > 1 else 0):
            try:
                own = bounds[rank : rank + 2]
                held = rows_read(partner[slices[rank] : slices[rank + 1]], *own, total)
            except IndexError as error:
                raise HpcdiffError(f"the data file is damaged: {error}") from error
            held = fill_dense_ranges(held, narrow_bounds)
            edges = np.searchsorted(held, narrow_bounds)
            wanted = np.diff(edges)
            wanted[rank] = 0
            owner, end, size = _messages(wanted, self._cuts)
            end += edges[owner]
            last = held[end - 1]
            stage = stage_of_row[last]
            np.add.at(packed, owner, size * (last - held[end - size] >= size))
            np.add.at(rows_in[rank], stage, size)
            np.add.at(rows_out.reshape(-1), owner * STAGES + stage, size)
            np.add.at(messages_out, owner, 1)
            messages_in[rank], peers[rank] = len(owner), np.count_nonzero(wanted)
        events, rows = np.diff(offset[bounds]), np.diff(bounds)
        return Traffic(events, rows, rows_in, rows_out, packed, messages_in, messages_out, peers)

    def _stages(self, offset: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """For each row, the stage of the first poll after it is finished."""
        first, events = offset[bounds[:-1], None], np.diff(offset[bounds])[:, None]
        polled = events * np.arange(1, STAGES + 1) // STAGES // self._poll * self._poll
        polled[:, -1:] = events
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
