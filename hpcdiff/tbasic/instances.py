"""Equally many cases of diffusion and of non-diffusion, to train on."""

import math
from dataclasses import dataclass

import numpy as np

from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.rng import generator
from hpcdiff.tbasic.attributes import HOUR
from hpcdiff.tbasic.corpus import pair_keys
from hpcdiff.tbasic.topics import Adoptions


@dataclass(frozen=True)
class Instances:
    """The first half are diffusions, and the second half are not."""

    sender: np.ndarray
    receiver: np.ndarray
    topic: np.ndarray
    time: np.ndarray  # when the sender adopted
    delay: np.ndarray  # hours, for the diffusions
    adoptions: int  # this and the next two are counted before sampling
    positives: int
    negatives: int

    @property
    def diffused(self) -> np.ndarray:
        return np.arange(len(self.sender)) < len(self.delay)


def sample_instances(graph: Graph, adoptions: Adoptions, most: int, seed: int) -> Instances:
    children = np.flatnonzero(adoptions.parent >= 0)
    positives, negatives = len(children), adoptions.ignored
    require(
        positives,
        "training has a single class: nobody posts on a topic after someone whom they follow, "
        "so there is no diffusion to learn from; check that the follows are follower,followee",
    )
    require(
        negatives,
        "training has a single class: every follower of an adopter adopts too, so there is no "
        "non-diffusion to learn from; the follows must include users who stay silent",
    )
    each, rng = min(positives, negatives, most // 2), generator(seed, "instances")
    children = children[np.sort(rng.choice(positives, each, replace=False, shuffle=False))]
    ignored, silent = _draw_negatives(graph, adoptions, each, rng)
    parents = adoptions.parent[children]
    source = np.concatenate([parents, ignored])
    return Instances(
        adoptions.user[source],
        np.concatenate([adoptions.user[children], silent]),
        adoptions.topic[source],
        adoptions.time[source],
        (adoptions.time[children] - adoptions.time[parents]) / HOUR,
        len(adoptions.user),
        positives,
        negatives,
    )


def _draw_negatives(
    graph: Graph, adoptions: Adoptions, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Adoptions, each with a follower who never adopts. There may be billions, so none is listed:
    any followers are drawn, and those who adopt are put aside.
    """
    passed = np.cumsum(graph.out_degree()[adoptions.user])
    adopted = np.sort(pair_keys(adoptions.topic, adoptions.user))
    pairs, kept, spare = int(passed[-1]), np.zeros(0, int), 1.05
    while len(kept) < count:
        wanted = min(pairs, math.ceil(spare * count * pairs / adoptions.ignored))
        picks = np.sort(rng.choice(pairs, wanted, replace=False, shuffle=False))
        adoption = np.searchsorted(passed, picks, side="right")
        follower = graph.target[
            graph.offset[adoptions.user[adoption] + 1] + picks - passed[adoption]
        ]
        keys = pair_keys(adoptions.topic[adoption], follower)
        kept = np.flatnonzero(adopted[np.searchsorted(adopted, keys) % len(adopted)] != keys)
        spare *= 2
    kept = np.sort(rng.choice(kept, count, replace=False, shuffle=False))
    return adoption[kept], follower[kept]
