"""One rank's slice of the events, grouped by cascade or by node."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.shards import pairs_drawn
from hpcdiff.io.storage.cascades import Column, Rows
from hpcdiff.parallel.partition import partition
from hpcdiff.parallel.world import World


@dataclass
class Shard:
    """`partner` and `time` hold the training events, then the held-out ones, then padding."""

    bounds: np.ndarray  # of every rank's rows
    first: int  # this rank's first row
    offset: np.ndarray  # of the training events, from 0
    partner: np.ndarray
    time: np.ndarray
    held_out_row: np.ndarray  # the local row of each held-out event

    @property
    def training(self) -> slice:
        return slice(0, int(self.offset[-1]))

    @property
    def held_out(self) -> slice:
        return slice(self.training.stop, self.training.stop + len(self.held_out_row))

    @property
    def everything(self) -> slice:
        return slice(0, self.held_out.stop)

    def hold_out(self, share: float, key: int, rows_are_cascades: bool) -> None:
        """Set aside the same random events on either side. A cascade keeps its starters."""
        events = self.everything
        row = np.repeat(np.arange(len(self.offset) - 1, dtype=np.int32), np.diff(self.offset))
        pair = row + np.int32(self.first), self.partner[events]
        held = pairs_drawn(key, *(pair if rows_are_cascades else pair[::-1]), share)
        held &= self.time[events] > 0
        for column in self.partner[events], self.time[events]:
            column[:] = np.concatenate([column[~held], column[held]])
        self.held_out_row = row[held]
        self.offset = self.offset - np.searchsorted(self.held_out_row, np.arange(len(self.offset)))


def read_shard(rows: Rows, world: World, padding: int) -> Shard:
    bounds = partition(rows.offset, world)
    first, last = bounds[world.rank : world.rank + 2].tolist()
    offset = np.asarray(rows.offset[first : last + 1], np.int64)
    start, end = int(offset[0]), int(offset[-1])

    def read_padded(column: Column, dtype: type) -> np.ndarray:
        values: np.ndarray = np.zeros(end - start + padding, dtype)
        if isinstance(column, np.ndarray):
            values[: end - start] = column[start:end]
        elif end > start:
            column.read_direct(values, np.s_[start:end], np.s_[: end - start])
        return values

    partner, time = read_padded(rows.partner, np.int32), read_padded(rows.delay, np.float32)
    return Shard(bounds, first, offset - start, partner, time, np.empty(0, np.int32))
