"""Grouping events by row, one block of rows at a time, whatever the blocks' size."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hpcdiff._ext import events as kernel
from hpcdiff.errors import require
from hpcdiff.io.arranging.ranges import in_order, row_ranges
from hpcdiff.io.arranging.workspace import Columns, Workspace

_GUIDE_BITS = 13


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def counts_of(codes: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    kernel.count_codes(codes, counts)
    return counts


def grouped(group: np.ndarray, offset: np.ndarray, columns: Iterable[np.ndarray]) -> Columns:
    """A stable counting sort, by codes whose offsets are known."""
    place = kernel.places(group, 0, offset.astype(np.int32))
    return tuple(_moved(column, place) for column in columns)


def _moved(column: np.ndarray, place: np.ndarray) -> np.ndarray:
    moved = np.empty_like(column)
    kernel.put(place, column, moved)
    return moved


@dataclass(frozen=True)
class Blocks:
    """Rows with the events offset[r]:offset[r + 1], cut into blocks that are numbered in order."""

    offset: np.ndarray
    rows: list[slice]

    @classmethod
    def of(cls, offset: np.ndarray, workspace: Workspace) -> Blocks:
        return cls(offset, row_ranges(offset, workspace.block_events(int(offset[-1]))))

    @property
    def numbers(self) -> range:
        return range(len(self.rows))

    @property
    def row_count(self) -> int:
        return len(self.offset) - 1

    @property
    def events(self) -> int:
        return int(self.offset[-1])

    def events_in(self, block: int) -> slice:
        rows = self.rows[block]
        return slice(int(self.offset[rows.start]), int(self.offset[rows.stop]))

    def offset_in(self, block: int) -> np.ndarray:
        """Counted from the block's first event."""
        rows = self.rows[block]
        return self.offset[rows.start : rows.stop + 1] - self.offset[rows.start]

    def row_of_events(self, block: int, new_row: np.ndarray | None = None) -> np.ndarray:
        rows = self.rows[block]
        names = (
            np.arange(rows.start, rows.stop, dtype=np.int32) if new_row is None else new_row[rows]
        )
        return kernel.spread_rows(self.offset_in(block), names)


class Grouping:
    """Takes events in any order, and gives them back by row. A row's events keep their order.

    Once it is filled, any thread may `take` a block.
    """

    def __init__(self, offset: np.ndarray, workspace: Workspace) -> None:
        self.blocks = Blocks.of(offset, workspace)
        largest = np.diff(offset[[0, *(rows.stop for rows in self.blocks.rows)]]).max()
        require(largest < 2**31, "a cascade or node has too many events")
        self._ends = np.array([rows.stop for rows in self.blocks.rows], np.int32)
        self._shift = max(0, len(offset).bit_length() - _GUIDE_BITS)
        guided = np.arange(0, len(offset), 1 << self._shift)
        self._guide = np.searchsorted(self._ends, guided, "right").astype(np.int32)
        self._spool = workspace.spool()
        self._pieces: list[list[int]] = [[] for _ in self.blocks.rows]

    def fill[T](self, events: Callable[[T], Columns], items: Collection[T]) -> None:
        """Threads call `events` with each item, for a column of rows and any further columns."""
        for split in in_order(lambda item: self._split(*events(item)), items):
            for pieces, columns in zip(self._pieces, split, strict=True):
                if len(columns[0]):
                    pieces.append(self._spool.add(*columns))

    def _split(self, row: np.ndarray, *columns: np.ndarray) -> list[Columns]:
        if len(self.blocks.rows) == 1:
            return [(row, *columns)]
        block = kernel.blocks_of(row, self._ends, self._guide, self._shift)
        offset = offsets_of(counts_of(block, len(self.blocks.rows)))
        moved = grouped(block, offset, (row, *columns))
        return [tuple(column[a:b] for column in moved) for a, b in pairwise(offset.tolist())]

    def take(self, block: int) -> Columns:
        """The block's columns, without the rows."""
        pieces = [self._spool.take(number) for number in self._pieces[block]]
        columns = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
        cursor = self.blocks.offset_in(block).astype(np.int32)
        place = kernel.places(next(columns), self.blocks.rows[block].start, cursor)
        return tuple(_moved(column, place) for column in columns)
