"""Clusters of directions: start with far too many, and merge down while points resettle."""

import math
import numbers
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hpcdiff.community.kmeans import Partition
from hpcdiff.community.nearest import Search, directions, searching
from hpcdiff.community.refinement import Responses, refine
from hpcdiff.errors import require
from hpcdiff.memory import require_memory
from hpcdiff.rng import generator

_KEPT_SHARE = 0.7  # of the clusters, at each level
_POINTS_PER_SEED = 16
_FINE_SEEDS = 1024  # Small inputs can afford more seeds, and so find smaller communities.
_SEEDS_PER_CLUSTER = 6
_SMALL = 40_000  # Up to this many points, more care costs little.
_FIRST_SAMPLE = 20_000
_SAMPLED_PER_CLUSTER = 100
_CLEAR_SILHOUETTE = 0.1
_FAINT_SILHOUETTE = 0.05  # Below this it cannot rank the levels, and the evidence decides.
_COLLAPSE = 1.5  # Cutting true clusters divides the silhouette by at least this.
_CLOSE = 0.8  # of the highest silhouette
_SUPPORT = 0.75  # A level is a candidate if it has this share of the most evidence.
_NEARLY = 0.03  # Of levels whose silhouettes are this close, the coarsest wins.
_PARSIMONY = math.log(1 - _NEARLY) / math.log(_KEPT_SHARE)  # the same, between levels
_FINAL_PASSES = 12
_UNSHARED = 0.25  # What all but this share of the nodes have in common tells none apart.
_ROUNDING = 1e-10
_ACTIVITY_SAMPLE, _ACTIVITY_GROUP = 8192, 32  # points in all, and in a group
_ATTENUATION = 2  # Groups form partly by the trend itself, which hides some of it.


@dataclass(frozen=True)
class Level:
    partition: Partition
    silhouette: float


def centred_directions(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors less what nearly all share.

    Subtracting the whole mean would make all minorities alike, in their not being the majority.
    """
    points = directions(vectors)
    common = directions(points.mean(axis=0, dtype=np.float64, keepdims=True))[0].astype(np.float32)
    points -= max(0, np.quantile(np.einsum("ij,j->i", points, common), _UNSHARED)) * common
    points[np.einsum("ij,ij->i", points, points) < _ROUNDING] = -1  # Keeps empty rows together.
    return directions(points)


def _without_activity(vectors: np.ndarray, events: np.ndarray, search: Search) -> np.ndarray:
    """Unit vectors less their trend with the log of events, which would group the busy nodes.

    It is measured within groups of like nodes: across them it would erase a busy community.
    """
    activity = np.log(np.maximum(events, 1), dtype=np.float32)
    activity -= activity.mean()
    rows = search.rng.choice(len(vectors), min(len(vectors), _ACTIVITY_SAMPLE), replace=False)
    sample = centred_directions(vectors[rows])
    centres = sample[::_ACTIVITY_GROUP]
    for _ in range(2):
        group = np.unique(search.nearest(sample, centres).centre[:, 0], return_inverse=True)[1]
        centres = directions(Partition(sample, group).sums).astype(np.float32)
    excess = activity[rows] - (np.bincount(group, activity[rows]) / np.bincount(group))[group]
    points = directions(vectors)
    slope = _ATTENUATION * excess @ points[rows] / (excess @ excess + 1)
    points -= np.outer(activity, slope.astype(np.float32))
    return points


def cluster(
    vectors: np.ndarray,
    k: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    responses: csr_array | None = None,
    events: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """Labels, numbered from the largest cluster down, and their mean silhouette.

    `responses`, a matrix of nodes by cascades, corrects the labels that the vectors give. `events`
    is each node's number of them, for vectors that follow it.
    """
    count = len(vectors)
    require(
        k is None or (isinstance(k, numbers.Integral) and 1 <= k <= count),
        f"k must be a whole number from 1 to the number of nodes ({count}), not {k!r}",
    )
    require(threads is None or threads >= 1, f"threads must be at least 1, not {threads}")
    require_memory(4 * vectors.nbytes + 200 * count, "clustering", "train with a lower --dim")
    with searching(threads, generator(seed, "pivots")) as search:
        points = centred_directions(
            vectors if events is None else _without_activity(vectors, events, search)
        )
        finder = _Finder(search, seed)
        partition = finder.from_samples(points, k).settled(search, _FINAL_PASSES)
        if responses is not None and partition.k > 1:
            partition = refine(partition, Responses(responses), k is not None, threads)
        level = finder.judged(partition)
    by_size = np.argsort(-level.partition.sizes, kind="stable")
    return np.argsort(by_size).astype(np.int32)[level.partition.labels], level.silhouette


class _Finder:
    def __init__(self, search: Search, seed: int) -> None:
        self._search, self._seed, self._rng = search, seed, generator(seed, "clusters")

    def judged(self, partition: Partition) -> Level:
        same_sample = generator(self._seed, "silhouette")
        return Level(partition, partition.silhouette(self._search, same_sample))

    def from_samples(self, points: np.ndarray, k: int | None) -> Partition:
        """A sample stands for all points if it shows clear clusters, with many points in each."""
        size = max(_FIRST_SAMPLE, 2 * _SAMPLED_PER_CLUSTER * (k or 0))
        while (2 if k else 8) * size <= len(points):
            rows = np.sort(self._rng.choice(len(points), size, replace=False))
            level = self._best(points[rows], k)
            well_sampled = level.partition.k * _SAMPLED_PER_CLUSTER <= size
            if k is not None or (well_sampled and level.silhouette >= _CLEAR_SILHOUETTE):
                return self._extended(points, rows, level.partition)
            size *= 10
        return self._best(points, k).partition

    def _extended(self, points: np.ndarray, rows: np.ndarray, sample: Partition) -> Partition:
        labels = self._search.nearest(points, directions(sample.sums)).centre[:, 0]
        labels[rows] = sample.labels
        return Partition(points, labels)

    def _best(self, points: np.ndarray, k: int | None) -> Level:
        count = len(points)
        seeds = max(count // _POINTS_PER_SEED, min(-(-count // 4) + 8, _FINE_SEEDS))
        seeds = min(count, max(seeds, _SEEDS_PER_CLUSTER * (k or 0)))
        rows = self._rng.choice(count, seeds, replace=False)
        start = self._extended(points, rows, Partition(points[rows], np.arange(seeds)))
        partition = start.settled(self._search, 1)
        if k is None:
            return self._chosen(partition)
        while partition.k > k:
            partition = self._coarser(partition, k)
        return self.judged(partition)

    def _coarser(self, partition: Partition, least: int) -> Partition:
        wanted = max(least, int(partition.k * _KEPT_SHARE))
        merges = partition.cheapest_merges(self._search, partition.k - wanted)
        return self._after(partition, merges)

    def _after(self, partition: Partition, merges: list[tuple[float, int, int]]) -> Partition:
        passes = 3 if len(partition.labels) <= _SMALL else 1
        return partition.merged(merges).settled(self._search, passes)

    def _chosen(self, partition: Partition) -> Level:
        """The level with the best silhouette, among those that the evidence supports.

        The silhouette alone finds clusters in noise, and favours parting a few outliers from
        all the rest. The evidence alone cuts real data into hundreds of slivers.
        """
        path, most_evidence = [partition], max(0.0, partition.evidence)
        while path[-1].k > 1 and (
            most_evidence == 0 or path[-1].evidence > _SUPPORT * most_evidence
        ):
            path.append(self._coarser(path[-1], 1))
            most_evidence = max(most_evidence, path[-1].evidence)
        if most_evidence == 0:
            return self.judged(path[-1])
        supported = [
            at for at, level in enumerate(path) if level.evidence > _SUPPORT * most_evidence
        ]
        levels = {at: self.judged(path[at]) for at in supported}
        highest = max(level.silhouette for level in levels.values())
        peak = max(levels, key=lambda at: path[at].evidence)
        if highest < _FAINT_SILHOUETTE:
            return levels[peak]
        near_highest = (1 - _NEARLY) * highest
        best = max(at for at, level in levels.items() if level.silhouette >= near_highest)
        finer = levels.get(peak - 1, levels[peak]).silhouette
        if peak < best and levels[peak].silhouette >= max(_COLLAPSE * finer, _CLOSE * highest):
            # The evidence peaks at distinct clusters. The silhouette would pool the small ones.
            found = [levels[peak], *self._cuts_around(path, peak)]
            return max(found, key=lambda level: level.partition.evidence)
        found = [levels[best], *self._cuts_around(path, best)]
        return max(
            (level for level in found if level.partition.evidence > _SUPPORT * most_evidence),
            key=lambda level: level.silhouette * level.partition.k**-_PARSIMONY,
        )

    def _cuts_around(self, path: list[Partition], at: int) -> list[Level]:
        starts = path[max(0, at - 1) : at + 1]
        return [self.judged(cut) for start in starts for cut in self._cuts_below(start)]

    def _cuts_below(self, start: Partition) -> list[Partition]:
        """Levels are far apart. Between them, stop where the next merge costs much more."""
        least = max(1, int(start.k * _KEPT_SHARE) - 1)
        merges = start.cheapest_merges(self._search, start.k - least)
        rises = np.diff(np.maximum.accumulate([loss for loss, _, _ in merges]))
        steepest = np.argsort(-rises, kind="stable")[: 3 if len(start.labels) <= _SMALL else 1]
        return [self._after(start, merges[: last + 1]) for last in steepest]
