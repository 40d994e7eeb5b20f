"""An order of rows in which those that interact lie close together.

Label propagation finds small clusters of cascades and nodes. Each cluster then joins its
closest neighbour, level by level, and the tree of joins puts the clusters on a line. Last, each
row moves to the stretch of the line that holds most of its partners. All steps are
deterministic, and take time linear in the events.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcdiff._ext.clusters import closest, contract, join_trees, vote
from hpcdiff.io.arranging.grouping import offsets_of, transposed
from hpcdiff.io.arranging.ranges import bounds, row_ranges
from hpcdiff.parallel.threads import in_threads

_PASSES = 2
_VOTERS = 64
_LINKED_EVENTS = 32  # A cascade's earliest events say most about where it belongs.
_LINKS = 32  # of a cluster, carried to the next level; strong ones tend to be met first
_GROWTH = 4  # A level's groups hold at most this many clusters of the mean volume.
_EVENTS_PER_STRETCH = 2048
_FEWEST_STRETCHES = 256


@dataclass(frozen=True)
class _Side:
    offset: np.ndarray
    partner: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offset)

    def volumes(self, label: np.ndarray, labels: int) -> np.ndarray:
        return np.bincount(label, self.sizes, labels)

    def follow(self, other: _Side, other_label: np.ndarray, labels: int) -> np.ndarray:
        """For each row, the label that stands out among its partners."""
        share = (other.volumes(other_label, labels) / len(self.partner)).astype(np.float32)
        label = np.empty(len(self.offset) - 1, np.int32)

        def cast(rows: slice) -> None:
            vote(bounds(self.offset, rows), self.partner, other_label, share, _VOTERS, label[rows])

        in_threads(cast, row_ranges(self.offset))
        return label

    def stretches(self, order: np.ndarray, count: int) -> np.ndarray:
        """Each row's part when the rows, in this order, are cut into parts of equal events."""
        sizes, part = self.sizes[order], np.empty(len(order), np.int32)
        part[order] = np.minimum(
            (np.cumsum(sizes) - sizes / 2) * (count / len(self.partner)), count - 1
        )
        return part


def locality_order(
    offset: np.ndarray, partner: np.ndarray, node_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cascades, and the nodes that have events, each in their new order."""
    cascades = _Side(offset, partner)
    nodes = _Side(*transposed(offset, partner, node_count)[:2])
    cascade_label, node_label = _small_clusters(cascades, nodes)
    place = _places_on_line(cascades, nodes, cascade_label, node_label)
    cascade_order, node_order = _sorted_by(place[cascade_label]), _sorted_by(place[node_label])

    # Stretches hold equal events on both sides, so this also lines up the ranks' two ranges.
    count = max(_FEWEST_STRETCHES, len(partner) // _EVENTS_PER_STRETCH)
    wanted = cascades.follow(nodes, nodes.stretches(node_order, count), count)
    cascade_order = cascade_order[_sorted_by(wanted[cascade_order])]
    wanted = nodes.follow(cascades, cascades.stretches(cascade_order, count), count)
    node_order = node_order[_sorted_by(wanted[node_order])]
    return cascade_order, node_order[nodes.sizes[node_order] > 0]


def _sorted_by(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of small integers, in linear time."""
    rows = np.arange(len(keys) + 1)
    return transposed(rows, keys.astype(np.int32, copy=False), int(keys.max()) + 1)[1]


def _small_clusters(cascades: _Side, nodes: _Side) -> tuple[np.ndarray, np.ndarray]:
    """Labels without gaps, each held by at least one cascade."""
    labels = len(cascades.offset) - 1
    cascade_label = np.arange(labels, dtype=np.int32)
    node_label = nodes.follow(cascades, cascade_label, labels)
    for _ in range(_PASSES - 1):
        cascade_label = cascades.follow(nodes, node_label, labels)
        node_label = nodes.follow(cascades, cascade_label, labels)
    dense = (
        (np.cumsum(np.bincount(cascade_label, minlength=labels) > 0) - 1).clip(0).astype(np.int32)
    )
    return dense[cascade_label], dense[node_label]


def _places_on_line(
    cascades: _Side, nodes: _Side, cascade_label: np.ndarray, node_label: np.ndarray
) -> np.ndarray:
    members = np.bincount(cascade_label)
    volume = cascades.volumes(cascade_label, len(members)) + nodes.volumes(node_label, len(members))
    links = contract(
        cascades.offset,
        cascades.partner,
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
        order = order[_sorted_by(place[group[order]])]
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
    return place
