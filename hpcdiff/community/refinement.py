"""Correcting communities by who responded to what, which holds more than short vectors can."""

import numpy as np
from scipy.sparse import csr_array

from hpcdiff._ext.membership import Presence
from hpcdiff.community.kmeans import Partition
from hpcdiff.community.nearest import directions
from hpcdiff.parallel.threads import in_threads

_SHRINKAGE = 0.5  # the weight of all nodes' distribution over cascades, beside a community's own
_MOST_RIVALS = 256
_LEAST_ADVANTAGE = 1.0  # nats
_LEAST_LIKENESS = 0.5  # of the node's vector to its new centre, against its first one
_NODES_PER_TASK = 2048
_PASSES = 4
_SETTLED_SHARE = 1e-3


class Responses:
    """Who responded to what, from a matrix of nodes by cascades."""

    def __init__(self, matrix: csr_array) -> None:
        self._by_node, self._by_cascade = (
            (side.indptr.astype(np.int64), side.indices.astype(np.int32, copy=False))
            for side in (matrix, matrix.tocsc())
        )

    def rivals(self, labels: np.ndarray, threads: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each node's best other community, and the log-likelihood that it would gain there."""
        count, totals = len(labels), np.bincount(labels, np.diff(self._by_node[0]))
        labels = labels.astype(np.int32)
        presence = Presence(*self._by_cascade, labels, totals, _SHRINKAGE, _MOST_RIVALS)
        found = np.empty(count, np.int32), np.empty(count, np.float32)

        def compare(first: int) -> None:
            presence.rivals(*self._by_node, first, min(first + _NODES_PER_TASK, count), *found)

        in_threads(compare, range(0, count, _NODES_PER_TASK), threads=threads)
        return found


def refine(
    start: Partition, responses: Responses, keep_all: bool, threads: int | None
) -> Partition:
    """A node moves only where its vector finds it credible. `keep_all` empties no community."""
    centres, labels = directions(start.sums), start.labels.copy()
    for _ in range(_PASSES):
        rival, advantage = responses.rivals(labels, threads)
        movers = np.flatnonzero(advantage > _LEAST_ADVANTAGE)
        first, new = (
            np.einsum("ij,ij->i", start.points[movers], centres[to[movers]])
            for to in (start.labels, rival)
        )
        movers = movers[new >= _LEAST_LIKENESS * first]
        if keep_all:
            staying = np.bincount(labels) - np.bincount(labels[movers], minlength=start.k)
            movers = movers[staying[labels[movers]] > 0]
        labels[movers] = rival[movers]
        if len(movers) <= _SETTLED_SHARE * len(labels):
            break
    return Partition(start.points, np.unique(labels, return_inverse=True)[1])
