"""An order of rows in which those that interact lie close together.

Label propagation finds small clusters of cascades and nodes. Each cluster then joins its
closest neighbour, level by level, and the tree of joins puts the clusters on a line. Last, each
row moves to the stretch of the line that holds most of its partners. All steps are
deterministic, and take time linear in the events. They read the events a block at a time, and
hold only a few numbers for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.clusters import (
    closest,
    contract,
    copy_heads,
    join_trees,
    stretches,
    volumes,
    vote,
)
from hpcdiff._ext.events import looked_up
from hpcdiff.io.arranging.grouping import Blocks, Grouping, counts_of, grouped, offsets_of
from hpcdiff.io.arranging.ranges import in_order
from hpcdiff.io.arranging.workspace import Spool, Workspace

_PASSES = 2
_LINKED_EVENTS = 32  # A cascade's earliest events say most about where it belongs.
_ALL_LINKED_EVENTS = 1 << 22  # They stay in memory, so large data uses fewer of each cascade.
_LINKS = 32  # of a cluster, carried to the next level; strong ones tend to be met first
_GROWTH = 4  # A level's groups hold at most this many clusters of the mean volume.
_EVENTS_PER_STRETCH = 2048
_FEWEST_STRETCHES = 256


@dataclass(frozen=True)
class Side:
    """The cascades or the nodes, with each block's partners."""

    blocks: Blocks
    partners: Spool

    def visit(self, work: Callable[[np.ndarray, np.ndarray, slice], None]) -> None:
        """Call work(offset, partner, rows) for each block."""

        def call(block: int) -> None:
            work(self.blocks.offset_in(block), self.partners[block][0], self.blocks.rows[block])

        list(in_order(call, self.blocks.numbers))

    def transposed(self, offset: np.ndarray, workspace: Workspace) -> Side:
        """The other side, whose offsets are known."""
        grouping, partners = Grouping(offset, workspace), workspace.spool()
        grouping.fill(
            lambda i: (*self.partners[i], self.blocks.row_of_events(i)), self.blocks.numbers
        )
        for columns in in_order(grouping.take, grouping.blocks.numbers):
            partners.add(*columns)
        return Side(grouping.blocks, partners)

    def volumes(self, label: np.ndarray, labels: int) -> np.ndarray:
        return volumes(self.blocks.offset, label, labels)

    def follow(self, other: Side, other_label: np.ndarray, labels: int) -> np.ndarray:
        """For each row, the label that stands out among its partners."""
        share = (other.volumes(other_label, labels) / self.blocks.events).astype(np.float32)
        label = np.empty(self.blocks.row_count, np.int32)
        self.visit(lambda *block: vote(*block[:2], other_label, share, label[block[2]]))
        return label

    def following_stretches(self, order: np.ndarray, other: Side, others: np.ndarray) -> np.ndarray:
        """The order once each row has moved to the stretch of `others` with most of its partners.

        Stretches hold equal events on both sides, so this also lines up the ranks' two ranges.
        """
        count = max(_FEWEST_STRETCHES, self.blocks.events // _EVENTS_PER_STRETCH)
        wanted = self.follow(other, stretches(other.blocks.offset, others, count), count)
        return _sorted_by(looked_up(wanted, order), order)

    def heads(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and partners of each row's first events."""
        sizes = np.diff(self.blocks.offset).clip(0, _LINKED_EVENTS)
        longer = len(sizes) - np.cumsum(np.bincount(sizes))[:-1]
        most = max(2, np.searchsorted(np.cumsum(longer), _ALL_LINKED_EVENTS, "right"))
        offset = offsets_of(sizes.clip(0, most))
        head = np.empty(offset[-1], np.int32)

        def copy(whole: np.ndarray, partner: np.ndarray, rows: slice) -> None:
            copy_heads(whole, partner, offset[rows.start : rows.stop + 1], head)

        self.visit(copy)
        return offset, head


def locality_order(cascades: Side, nodes: Side) -> tuple[np.ndarray, np.ndarray]:
    """The cascades, and the nodes that have events, each in their new order."""
    labels = _small_clusters(cascades, nodes)
    place = _places_on_line(cascades, nodes, *labels)
    cascade_order, node_order = (_sorted_by(looked_up(place, label)) for label in labels)
    del labels, place
    cascade_order = cascades.following_stretches(cascade_order, nodes, node_order)
    node_order = nodes.following_stretches(node_order, cascades, cascade_order)
    offset = nodes.blocks.offset
    return cascade_order, node_order[(offset[1:] > offset[:-1])[node_order]]


def _sorted_by(keys: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """A stable argsort of small integers, in linear time; or `rows` in that order."""
    rows = np.arange(len(keys), dtype=np.int32) if rows is None else rows
    return grouped(keys, offsets_of(counts_of(keys, keys.max() + 1)), [rows])[0]


def _small_clusters(cascades: Side, nodes: Side) -> tuple[np.ndarray, np.ndarray]:
    """Labels without gaps, each held by at least one cascade."""
    labels = cascades.blocks.row_count
    cascade_label = np.arange(labels, dtype=np.int32)
    node_label = nodes.follow(cascades, cascade_label, labels)
    for _ in range(_PASSES - 1):
        cascade_label = cascades.follow(nodes, node_label, labels)
        node_label = nodes.follow(cascades, cascade_label, labels)
    dense = (np.cumsum(counts_of(cascade_label, labels) > 0, dtype=np.int32) - 1).clip(0)
    return looked_up(dense, cascade_label), looked_up(dense, node_label)


def _places_on_line(
    cascades: Side, nodes: Side, cascade_label: np.ndarray, node_label: np.ndarray
) -> np.ndarray:
    members = np.bincount(cascade_label)
    volume = cascades.volumes(cascade_label, len(members)) + nodes.volumes(node_label, len(members))
    links = contract(
        *cascades.heads(),
        None,
        _sorted_by(cascade_label),
        offsets_of(members),
        node_label,
        _LINKED_EVENTS,
    )
    levels, limit = [], 0.0
    while len(links[1]):
        limit = max(2 * limit, _GROWTH * volume.mean())
        target = closest(*links, (1 / np.sqrt(volume)).astype(np.float32))
        group, order = join_trees(target, volume, limit)
        levels.append((group, order))
        volume = np.bincount(group, volume)
        links = contract(*links, order, offsets_of(np.bincount(group)), group, _LINKS)
    place = np.arange(len(volume), dtype=np.int32)
    for group, order in reversed(levels):
        order = _sorted_by(place[group[order]], order)
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
    return place
