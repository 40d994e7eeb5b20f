"""Events in any order, gathered from parts that each number their ids in their own way."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from hpcdiff._ext.events import count_codes, looked_up
from hpcdiff._ext.ids import Encoder
from hpcdiff.aliases import ArrayLike
from hpcdiff.errors import require
from hpcdiff.io.arranging.grouping import Grouping, offsets_of
from hpcdiff.io.arranging.ranges import slices
from hpcdiff.io.arranging.workspace import Columns, Workspace
from hpcdiff.io.ids import as_text, from_buffers, sort_ids, take, text_buffers

_IDS_AT_ONCE = 1 << 16


class Ids:
    """The ids of the cascades or the nodes. A lone part's need no hash table."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._texts: pa.Array | None = None
        self._encoder = Encoder()
        self.count = self.bytes = 0
        self.are_sorted = False
        self._position: np.ndarray | None = None  # in `texts`, of each code that `add` gave

    def add(self, ids: ArrayLike) -> np.ndarray | None:
        """The ids' codes among all parts, or None if these are their own."""
        texts = as_text(ids)
        require(not texts.null_count, f"a {self._what} id is missing")
        offsets, _ = text_buffers(texts)
        size = int(offsets[-1] - offsets[0])
        if not self.count:
            self._texts, self.count, self.bytes = texts, len(texts), size
            return None
        if self._texts is not None:
            self._encode(self._texts)
            self._texts = None
        codes = self._encode(texts)
        self.bytes += size * (self._encoder.count - self.count) // len(texts)
        self.count = self._encoder.count
        return codes

    def _encode(self, texts: pa.Array) -> np.ndarray:
        codes = np.empty(len(texts), np.int32)
        for part in slices(len(texts), _IDS_AT_ONCE):
            codes[part] = self._encoder.encode(*text_buffers(texts[part]))
        return codes

    def checked(self, codes: np.ndarray, ids: int) -> np.ndarray:
        valid = codes.dtype.kind in "iu" and codes.min() >= 0 and codes.max() < ids
        require(valid, f"{self._what} codes must be integers that index the {self._what} ids")
        return np.ascontiguousarray(codes, np.int32)

    @property
    def texts(self) -> pa.Array:
        """Once they have been asked for, no more may be added."""
        if self._texts is None:
            self._texts, self._encoder = from_buffers(*self._encoder.texts()), Encoder()
        return self._texts

    def sort(self, renamed: pa.Array) -> None:
        """Put these in place of `texts`, and then in order, with equal ones merged."""
        self._texts, self.are_sorted = renamed, True
        self._move(*sort_ids(renamed))

    def keep(self, wanted: np.ndarray) -> None:
        if not wanted.all():
            position = np.cumsum(wanted, dtype=np.int32) - 1
            self._move(take(self.texts, np.flatnonzero(wanted)), position)

    def _move(self, texts: pa.Array, position: np.ndarray | None) -> None:
        self._texts = texts
        self._position = position if self._position is None else _recoded(self._position, position)

    def positions(self, codes: np.ndarray) -> np.ndarray:
        return _recoded(codes, self._position)


def _recoded(codes: np.ndarray, new_code: np.ndarray | None) -> np.ndarray:
    return codes if new_code is None else looked_up(new_code, codes)


class LooseEvents:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.count = 0
        self.cascades, self.nodes = Ids("cascade"), Ids("node")
        self._sizes = np.zeros(0, np.int64)  # by cascade code
        self._earliest, self._latest = np.inf, -np.inf
        self._spool = workspace.spool()

    def add(
        self, cascade_ids: ArrayLike, node_ids: ArrayLike, blocks: Iterable[Sequence[ArrayLike]]
    ) -> None:
        """In a block (cascade, node, time), node_ids[node[i]] joins cascade_ids[cascade[i]].

        If several parts are added, no id may be twice in the first.
        """
        sides = self.cascades, self.nodes
        cascade_code, node_code = self.cascades.add(cascade_ids), self.nodes.add(node_ids)
        self._sizes = np.pad(self._sizes, (0, self.cascades.count - len(self._sizes)))
        for block in blocks:
            cascade, node, time = map(np.asarray, block)
            require(
                len(cascade) == len(node) == len(time), "cascade, node and time differ in length"
            )
            self.count += len(time)
            self.workspace.expect(
                self.count, sum(s.count for s in sides), sum(s.bytes for s in sides)
            )
            for part in slices(len(time), self.workspace.block_events(self.count)):
                self._keep(
                    _recoded(self.cascades.checked(cascade[part], len(cascade_ids)), cascade_code),
                    _recoded(self.nodes.checked(node[part], len(node_ids)), node_code),
                    np.ascontiguousarray(time[part], np.float64),
                )

    def _keep(self, cascade: np.ndarray, node: np.ndarray, time: np.ndarray) -> None:
        self._earliest = np.minimum(self._earliest, time.min())
        self._latest = np.maximum(self._latest, time.max())
        count_codes(cascade, self._sizes)
        self._spool.add(cascade, node, time)

    def absorb(self, other: LooseEvents) -> None:
        """Add another's events, which uses it up."""
        self.add(other.cascades.texts, other.nodes.texts, other.blocks())
        other._release()

    def sizes(self) -> np.ndarray:
        """Of the cascades, with their repeats."""
        rows = self.cascades.positions(np.arange(len(self._sizes), dtype=np.int32))
        return np.bincount(rows, self._sizes).astype(np.int64)

    def blocks(self) -> Iterator[Columns]:
        """All the events, by the positions of their ids in each side's `texts`."""
        return (self._positioned(self._spool[number]) for number in range(len(self._spool)))

    def _positioned(self, block: Columns) -> Columns:
        return self.cascades.positions(block[0]), self.nodes.positions(block[1]), block[2]

    def by_cascade(self) -> tuple[pa.Array, pa.Array, Grouping]:
        """Hands over both sides' ids in order, and the nodes and times of each cascade."""
        require(self.count, "there are no events")
        span = float(self._latest) - float(self._earliest)
        finite = span < float(np.finfo(np.float32).max)
        require(finite, "times must be finite and span less than 1e38")
        for side in self.nodes, self.cascades:
            if not side.are_sorted:
                side.sort(side.texts)
        sizes = self.sizes()
        self.cascades.keep(sizes > 0)
        grouping = Grouping(offsets_of(sizes[sizes > 0]), self.workspace)
        del sizes
        grouping.fill(lambda i: self._positioned(self._spool.take(i)), range(len(self._spool)))
        ids = self.cascades.texts, self.nodes.texts
        self._release()
        return *ids, grouping

    def _release(self) -> None:
        del self._spool, self._sizes, self.cascades, self.nodes
