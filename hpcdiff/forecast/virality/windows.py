"""Cascades in order of start, and the part of each that a prediction may see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hpcdiff.errors import require
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.io.ids import as_text, sort_ids
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.progress import note


@dataclass(frozen=True)
class Events:
    """Cascade c has the events offset[c]:offset[c + 1], in order of time, and at least one."""

    cascade_ids: np.ndarray
    node_ids: np.ndarray
    offset: np.ndarray
    node: np.ndarray
    time: np.ndarray

    @classmethod
    def by_start(cls, data: CascadeData) -> Events:
        """Those whose start was recorded: the others have no known age."""
        ids, offset = data.cascades.id, data.cascades.offset
        whole = cls(ids, data.nodes.id, offset, data.cascades.partner, data.time)
        id_rank = sort_ids(as_text(ids))[1]
        keys = [whole.start] if id_rank is None else [id_rank, whole.start]
        order = np.lexsort(keys)
        if data.began_earlier is not None and (early := data.began_earlier.sum()):
            require(early < len(ids), "every cascade began before its first recorded event")
            note(f"hpcdiff: left out {early:,} cascades whose start was not recorded")
            order = order[~data.began_earlier[order]]
        return whole.take(order)

    def __len__(self) -> int:
        return len(self.offset) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offset)

    @cached_property
    def start(self) -> np.ndarray:
        return self.time[self.offset[:-1]]

    @property
    def cascade(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def delay(self) -> np.ndarray:
        return self.time - np.repeat(self.start, self.sizes)

    @cached_property
    def position(self) -> np.ndarray:
        """How many events of its cascade are strictly earlier than each event."""
        index = np.arange(len(self.time))
        leads = np.diff(self.time, prepend=np.nan) != 0
        leads[self.offset[:-1]] = True
        return np.maximum.accumulate(index * leads) - self.offset[self.cascade]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each cascade's sum of a value per event."""
        return np.add.reduceat(values, self.offset[:-1], dtype=np.float64)

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """A value per event, as a table of cascades by nodes."""
        shape = len(self), len(self.node_ids)
        return sparse.csr_array((weights, self.node, self.offset), shape)

    def take(self, rows: np.ndarray) -> Events:
        sizes = self.sizes[rows]
        offset = np.concatenate([[0], np.cumsum(sizes)])
        picked = np.repeat(self.offset[rows] - offset[:-1], sizes) + np.arange(offset[-1])
        return Events(
            self.cascade_ids[rows], self.node_ids, offset, self.node[picked], self.time[picked]
        )

    def _keep(self, kept: np.ndarray) -> Events:
        if kept.all():
            return self
        sizes = self.total(kept).astype(np.int64)
        rows = np.flatnonzero(sizes)
        offset = np.concatenate([[0], np.cumsum(sizes[rows])])
        return Events(
            self.cascade_ids[rows], self.node_ids, offset, self.node[kept], self.time[kept]
        )

    def first(self, duration: float) -> Events:
        """Each cascade up to that age, inclusive."""
        return self._keep(
            self.delay <= np.repeat(duration + rounding(self.start, duration), self.sizes)
        )

    def before(self, moment: float) -> Events:
        return self._keep(self.time < moment)

    def without_idle_nodes(self) -> Events:
        """Nodes in order of first appearance: the file's order depends on later events too."""
        index, first = np.arange(len(self.node)), np.full(len(self.node_ids), len(self.node))
        np.minimum.at(first, self.node, index)
        seen = self.node[first[self.node] == index]
        row = np.zeros(len(self.node_ids), np.int32)
        row[seen] = np.arange(len(seen))
        return replace(self, node_ids=self.node_ids[seen], node=row[self.node])

    def watched_for(self, duration: float, until: float) -> np.ndarray:
        return self.start + duration <= until + rounding(self.start, duration)

    def as_data(self) -> CascadeData:
        # Numbers stand for the ids: they are quicker to sort, and lead back to our rows.
        ids = np.arange(len(self)), np.arange(len(self.node_ids))
        return build_cascades(*ids, self.cascade, self.node, self.time)


def rounding(time: np.ndarray, duration: float) -> np.ndarray:
    """An event on a window's edge is inside it, even where times are rounded fractions."""
    return 2 * np.spacing(np.abs(time) + duration)
