"""One rank's slice of the events, grouped by cascade or by node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.shards import pairs_drawn
from hpcdiff.embedding.division import Hubs
from hpcdiff.io.storage.cascades import Column, Rows

_EVENTS_PER_READ = 2**20


@dataclass
class Shard:
    """`partner` and `time` hold the training events, then the held-out ones, then padding."""

    hubs: Hubs
    bounds: np.ndarray  # of every rank's rows
    first: int  # this rank's first row
    offset: np.ndarray  # of the training events, from 0
    partner: np.ndarray
    time: np.ndarray
    held_out_row: np.ndarray  # the local row of each held-out event

    @property
    def last(self) -> int:
        return self.first + len(self.offset) - 1

    @property
    def training(self) -> slice:
        return slice(0, int(self.offset[-1]))

    @property
    def held_out(self) -> slice:
        return slice(self.training.stop, self.training.stop + len(self.held_out_row))

    @property
    def everything(self) -> slice:
        return slice(0, self.held_out.stop)

    def real_rows(self) -> np.ndarray:
        """The row of the data file that each row is, or is a part of."""
        own = np.arange(self.first, min(self.last, self.hubs.real_rows))
        further = self.hubs.rows[self.hubs.hub_and_part(self.first, self.last)[0]]
        return np.append(own, further).astype(np.int32)

    def parts(self) -> np.ndarray:
        """Into how many each row's real row is cut."""
        hubs, own = self.hubs, self.hubs.among(self.first, self.last)
        further = hubs.parts[hubs.hub_and_part(self.first, self.last)[0]]
        parts = np.append(np.ones(self.last - self.first - len(further), np.int64), further)
        parts[hubs.rows[own] - self.first] = hubs.parts[own]
        return parts

    def drawn(self, share: float, key: int, rows_are_cascades: bool) -> np.ndarray:
        """Random training events, the same ones on either side. None starts its cascade."""
        events = self.offset, self.real_rows(), self.partner, self.time
        return pairs_drawn(key, *events, rows_are_cascades, share)

    def rows_of(self, events: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offset, events, "right") - 1

    def hold_out(self, events: np.ndarray) -> None:
        for column in self.partner[self.training], self.time[self.training]:
            column[:] = np.append(np.delete(column, events), column[events])
        self.held_out_row = self.rows_of(events)
        self.offset = self.offset - np.searchsorted(events, self.offset)


def read_shard(rows: Rows, hubs: Hubs, bounds: np.ndarray, rank: int, padding: int) -> Shard:
    first, last = bounds[rank : rank + 2].tolist()
    real = np.asarray(rows.offset[min(first, hubs.real_rows) : min(last, hubs.real_rows) + 1])
    offset = np.append(0, np.cumsum(hubs.sizes(np.diff(real), first, last)))

    def pieces(column: Column) -> Iterator[np.ndarray]:
        start = real[0]
        for hub in hubs.among(first, last):
            begin, end = real[hubs.rows[hub] - first :][:2]
            yield from _blocks(column, start, begin, _EVENTS_PER_READ)
            yield from _parts(column, begin, end, hubs.parts[hub], range(1))
            start = end
        yield from _blocks(column, start, real[-1], _EVENTS_PER_READ)
        of_hub, part = hubs.hub_and_part(first, last)
        for hub, at, count in zip(*np.unique(of_hub, True, return_counts=True), strict=True):
            begin, end = rows.offset[hubs.rows[hub] : hubs.rows[hub] + 2]
            yield from _parts(
                column, begin, end, hubs.parts[hub], range(part[at], part[at] + count)
            )

    def read_padded(column: Column, dtype: type) -> np.ndarray:
        values, filled = np.zeros(offset[-1] + padding, dtype), 0
        for piece in pieces(column):
            values[filled : filled + len(piece)] = piece
            filled += len(piece)
        return values

    partner, time = read_padded(rows.partner, np.int32), read_padded(rows.delay, np.float32)
    return Shard(hubs, bounds, first, offset, partner, time, np.empty(0, np.int64))


def _blocks(column: Column, start: int, end: int, step: int) -> Iterator[np.ndarray]:
    return (column[at : min(at + step, end)] for at in range(start, end, step))


def _parts(column: Column, start: int, end: int, parts: int, wanted: range) -> Iterator[np.ndarray]:
    found: list[list[np.ndarray]] = [[] for _ in wanted]
    for block in _blocks(column, start, end, parts * max(1, _EVENTS_PER_READ // parts)):
        for pieces, part in zip(found, wanted, strict=True):
            pieces.append(block[part::parts].copy())
    return map(np.concatenate, found)
