"""Spherical k-means: moving points between clusters, merging clusters, and judging the result."""

import heapq
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from hpcdiff.community.nearest import Search, directions

_MERGE_CANDIDATES = 4
_SETTLED_SHARE = 1e-3
_SILHOUETTE_POINTS = 4096
_TINY = 1e-6


@dataclass(frozen=True)
class Partition:
    """Unit vectors in clusters numbered from 0, none of them empty."""

    points: np.ndarray
    labels: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @property
    def k(self) -> int:
        return len(self.sizes)

    @cached_property
    def sums(self) -> np.ndarray:
        count = len(self.labels)
        members = np.ones(count, np.float32), self.labels, np.arange(count + 1)
        return csc_array(members, shape=(self.k, count)) @ self.points

    @cached_property
    def lengths(self) -> np.ndarray:
        """Their total is what spherical k-means maximises."""
        return np.linalg.norm(self.sums, axis=1)

    @cached_property
    def variance(self) -> float:
        """Of the points about their clusters' means, summed over the dimensions."""
        count = len(self.labels)
        within = count - (self.lengths.astype(np.float64) ** 2 / self.sizes).sum()
        return max(float(within) / max(count - self.k, 1), _TINY)

    @cached_property
    def cosine_per_nat(self) -> float:
        """One over the concentration of von Mises-Fisher clusters as tight as these."""
        mean_length = float(self.lengths.mean(dtype=np.float64) / self.sizes.mean())
        return self.variance / self.points.shape[1] / max(mean_length, _TINY)

    def moved(self, search: Search) -> Partition:
        """Each point joins the cluster whose other members it is most like.

        Plain k-means counts a point in its own centre, which in many dimensions holds it there.
        A larger cluster is likelier beforehand, as in a mixture model.
        """
        prior = (self.cosine_per_nat * np.log(self.sizes / self.sizes.max())).astype(np.float32)
        found = search.nearest(self.points, directions(self.sums), self.labels, bonus=prior)
        length = self.lengths[self.labels]
        dot = found.own_similarity * length
        with_others = (dot - 1) / np.sqrt(np.maximum(length**2 - 2 * dot + 1, _TINY))
        leaves = found.similarity[:, 0] > with_others + prior[self.labels] + _TINY
        best = np.full(self.k, -np.inf, np.float32)
        np.maximum.at(best, self.labels, dot)
        leaves &= dot < best[self.labels]  # The most central member stays: no cluster empties.
        return Partition(self.points, np.where(leaves, found.centre[:, 0], self.labels))

    def settled(self, search: Search, most_passes: int) -> Partition:
        current = self
        for _ in range(most_passes if self.k > 1 else 0):
            previous, current = current, current.moved(search)
            if np.mean(previous.labels != current.labels) <= _SETTLED_SHARE:
                break
        return current

    def cheapest_merges(self, search: Search, count: int) -> list[tuple[float, int, int]]:
        """Up to `count` merges in turn, each a (loss, kept, absorbed) among near clusters.

        The loss is k-means's, times sqrt(1/a + 1/b) for sizes a and b. Without that factor,
        two small, distinct clusters would merge before the halves of a large one.
        """
        centres, top = directions(self.sums), min(_MERGE_CANDIDATES, self.k - 1)
        found = search.nearest(centres, centres, np.arange(self.k), top)
        first, second = np.repeat(np.arange(self.k), top), found.centre.ravel()
        a, b = (self.lengths[ends].astype(np.float64) for ends in (first, second))
        losses = a + b - np.sqrt(np.maximum(a**2 + b**2 + 2 * a * b * found.similarity.ravel(), 0))
        losses *= np.sqrt(1 / self.sizes[first] + 1 / self.sizes[second])
        columns = losses, first, second, np.zeros_like(first)
        queue = list(zip(*(column.tolist() for column in columns), strict=True))
        heapq.heapify(queue)
        sums, lengths = self.sums.astype(np.float64), self.lengths.tolist()
        sizes, parent, changed_at = self.sizes.tolist(), list(range(self.k)), [0] * self.k
        merges: list[tuple[float, int, int]] = []
        while queue and len(merges) < count:
            loss, kept, absorbed, priced_at = heapq.heappop(queue)
            stale = max(changed_at[kept], changed_at[absorbed]) > priced_at
            kept, absorbed = _root(parent, kept), _root(parent, absorbed)
            if kept == absorbed:
                continue
            joint = sums[kept] + sums[absorbed]
            length = math.sqrt(joint @ joint)
            if stale:
                loss = lengths[kept] + lengths[absorbed] - length
                loss *= math.sqrt(1 / sizes[kept] + 1 / sizes[absorbed])
                heapq.heappush(queue, (loss, kept, absorbed, len(merges)))
            else:
                merges.append((loss, kept, absorbed))
                sums[kept], lengths[kept], parent[absorbed] = joint, length, kept
                sizes[kept] += sizes[absorbed]
                changed_at[kept] = changed_at[absorbed] = len(merges)
        return merges

    def merged(self, merges: list[tuple[float, int, int]]) -> Partition:
        target = np.arange(self.k)
        for _, kept, absorbed in reversed(merges):
            target[absorbed] = target[kept]
        return Partition(self.points, np.unique(target, return_inverse=True)[1][self.labels])

    def silhouette(self, search: Search, rng: np.random.Generator) -> float:
        """The mean silhouette by cosine distance, over a sample of the points."""
        if self.k == 1:
            return 0.0
        count = len(self.labels)
        rows = np.sort(rng.choice(count, min(count, _SILHOUETTE_POINTS), replace=False))
        own = self.labels[rows]
        means = self.sums / self.sizes[:, None].astype(np.float32)
        found = search.nearest(self.points[rows], means, own, exact=True)
        size = self.sizes[own]
        inside = (1 - found.own_similarity) * size / np.maximum(size - 1, 1)
        outside = 1 - found.similarity[:, 0]
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-4)
        return float(np.where(size > 1, widths, 0).mean())

    @cached_property
    def evidence(self) -> float:
        """Nats gained over one cluster, by the BIC of equally wide spherical Gaussians."""
        count, dim = self.points.shape
        if not 1 < self.k < count:
            return 0.0
        whole = count - (self.sums.sum(axis=0, dtype=np.float64) ** 2).sum() / count
        spreads = max(whole / (count - 1), _TINY) / self.variance
        naming = self.sizes @ np.log(count / self.sizes)
        placing = np.log(self.sizes).sum() - math.log(count) + self.k - 1
        return float(dim / 2 * (count * math.log(spreads) - placing) - naming)


def _root(parent: list[int], cluster: int) -> int:
    while parent[cluster] != cluster:
        parent[cluster] = parent[parent[cluster]]
        cluster = parent[cluster]
    return cluster
