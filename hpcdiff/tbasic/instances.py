"""Equally many cases of diffusion and of non-diffusion, to train on."""

from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.tbasic import silent_followers
from hpcdiff.errors import require
from hpcdiff.rng import generator
from hpcdiff.simulation.graph import Graph
from hpcdiff.tbasic.attributes import HOUR
from hpcdiff.tbasic.topics import Adoptions


@dataclass(frozen=True)
class Instances:
    """The first half are diffusions, and the second half are not."""

    sender: np.ndarray
    receiver: np.ndarray
    topic: np.ndarray
    time: np.ndarray  # when the sender adopted
    delay: np.ndarray  # hours, for the diffusions
    positives: int  # before sampling
    negatives: int

    @property
    def diffused(self) -> np.ndarray:
        return np.arange(len(self.sender)) < len(self.delay)


def sample_instances(graph: Graph, adoptions: Adoptions, most: int, seed: int) -> Instances:
    """The negatives, which may number billions, are counted and drawn without being listed."""
    children = np.flatnonzero(adoptions.parent >= 0)
    passed = np.cumsum(adoptions.silent, dtype=np.int64)
    positives, negatives = len(children), int(passed[-1])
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
    picks = np.sort(rng.choice(negatives, each, replace=False, shuffle=False))
    ignored = np.searchsorted(passed, picks, side="right")
    place = picks - passed[ignored] + adoptions.silent[ignored]
    silent = silent_followers(
        graph.offset, graph.target, adoptions.offset, adoptions.user, ignored, place
    )
    parents = adoptions.parent[children]
    source = np.concatenate([parents, ignored])
    return Instances(
        adoptions.user[source],
        np.concatenate([adoptions.user[children], silent]),
        adoptions.topic[source],
        adoptions.time[source],
        (adoptions.time[children] - adoptions.time[parents]) / HOUR,
        positives,
        negatives,
    )
