"""Training and test periods."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hpcdiff.errors import require
from hpcdiff.forecast.virality.settings import MIN_LABELLED, SPLITS
from hpcdiff.forecast.virality.windows import Events, rounding
from hpcdiff.rng import generator

_TEST_PERIODS = (0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Split:
    past: Events  # all that training may see; its first `labelled` cascades have their final size
    labelled: int
    test: Events


def split_cascades(
    events: Events, labelled: int, horizon: float, how: str, seed: int
) -> list[Split]:
    """Train on the first 60% and test on the next 20%; then on 80% and the last 20%."""
    require(how in SPLITS, f"unknown split {how!r}; use {' or '.join(SPLITS)}")
    edges = [int(share * labelled) for share in _TEST_PERIODS]
    splits = []
    if how == "random":
        order = generator(seed, "split").permutation(labelled)
        for first, end in pairwise(edges):
            splits.append(Split(events.take(order[:first]), first, events.take(order[first:end])))
    else:
        # Cascades that start together stay on one side.
        edges[:-1] = np.searchsorted(events.start, events.start[edges[:-1]]).tolist()
        for first, end in pairwise(edges):
            past = events.before(cut := events.start[first])
            over = past.start + horizon + 2 * rounding(past.start, horizon) < cut
            splits.append(Split(past, int(over.sum()), events.take(np.arange(first, end))))
    usable = [split for split in splits if split.labelled >= MIN_LABELLED and len(split.test)]
    require(
        usable,
        f"only {splits[-1].labelled} cascades reach the horizon before the last test period "
        f"starts, and training needs {MIN_LABELLED}; shorten --horizon or give more data. "
        "If the cascades share no calendar, as when all start at time 0, use --split random",
    )
    return usable
