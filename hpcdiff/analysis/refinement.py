"""Correcting communities by who responded to what, which holds more than short vectors can.

A community is taken as a distribution over cascades, from which its members' responses are drawn.
"""

import itertools

import numpy as np
from scipy.sparse import csr_array

from hpcdiff.analysis.kmeans import Partition
from hpcdiff.analysis.nearest import directions

_SHRINKAGE = 0.5  # the weight of all nodes' distribution, beside a community's own
_MOST_RIVALS = 256  # A community counts in a cascade if it is at least one part in this many.
_LEAST_ADVANTAGE = 1.0  # nats
_LEAST_LIKENESS = 0.5  # of the node's vector to its new centre, against its first one
_PRODUCTS_PER_BLOCK = 1 << 21
_PASSES = 4
_SETTLED_SHARE = 1e-3


def refine(start: Partition, responses: csr_array, keep_all: bool) -> Partition:
    """`responses` is nodes by cascades, with ones. `keep_all` lets no community empty."""
    centres, labels = directions(start.sums), start.labels
    for _ in range(_PASSES):
        rival, advantage = likeliest_rivals(labels, responses)
        movers = np.flatnonzero(advantage > _LEAST_ADVANTAGE)
        first, new = (
            np.einsum("ij,ij->i", start.points[movers], centres[to[movers]])
            for to in (start.labels, rival)
        )
        movers = movers[new >= _LEAST_LIKENESS * first]
        if keep_all:
            staying = np.bincount(labels) - np.bincount(labels[movers], minlength=start.k)
            movers = movers[staying[labels[movers]] > 0]
        labels = labels.copy()
        labels[movers] = rival[movers]
        if len(movers) <= _SETTLED_SHARE * len(labels):
            break
    return Partition(start.points, np.unique(labels, return_inverse=True)[1])


def likeliest_rivals(labels: np.ndarray, responses: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best other community, and the log-likelihood that it would gain there."""
    nodes, cascades = responses.shape
    degree, cascade = np.diff(responses.indptr), responses.indices
    community = np.repeat(labels, degree)
    totals = np.bincount(labels, degree)
    counts = csr_array((responses.data, (cascade, community)), shape=(cascades, len(totals)))
    sizes = counts.sum(axis=1)

    def gain(count: np.ndarray, size: np.ndarray, total: np.ndarray) -> np.ndarray:
        expected = size * np.maximum(total, 1, dtype=np.float32) / len(cascade)
        return np.log1p(count / (_SHRINKAGE * expected)) * (count * _MOST_RIVALS >= size)

    # A node's own responses are left out of its community, or they would hold it there.
    others = counts[cascade, community] - 1
    own_gains = gain(others, sizes[cascade], np.repeat(totals[labels] - degree, degree))
    own_score = np.bincount(np.repeat(np.arange(nodes), degree), own_gains, nodes)
    gains = counts.copy()
    gains.data = gain(counts.data, np.repeat(sizes, np.diff(counts.indptr)), totals[counts.indices])
    gains.eliminate_zeros()

    rival, rival_score = labels.copy(), np.zeros(nodes, np.float32)
    products = np.cumsum(responses @ np.diff(gains.indptr).astype(np.float32), dtype=np.float64)
    cuts = np.searchsorted(products, np.arange(0, products[-1], _PRODUCTS_PER_BLOCK))
    for first, stop in itertools.pairwise(np.union1d(cuts, [0, nodes])):
        scores = responses[first:stop] @ gains
        node = np.repeat(np.arange(first, stop), np.diff(scores.indptr))
        scores.data[scores.indices == labels[node]] = -1
        np.maximum.at(rival_score, node, scores.data)
        best = scores.data == rival_score[node]
        rival[node[best]] = scores.indices[best]
    return rival, rival_score - own_score
