"""A fitted predictor: what it knows of nodes, and how it turns a first window into a forecast."""

from dataclasses import dataclass, replace

import numpy as np

from hpcdiff.durations import in_time_unit
from hpcdiff.forecast.virality.distribution import Distribution
from hpcdiff.forecast.virality.effects import Effects
from hpcdiff.forecast.virality.learner import Head
from hpcdiff.forecast.virality.timing import time_of_day, timing_features
from hpcdiff.forecast.virality.vectors import Vectors, novelty
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.labels import find_rows


@dataclass(frozen=True)
class NodeHistory:
    effects: Effects
    vectors: Vectors

    def features(self, early: Events, window: float) -> np.ndarray:
        new = novelty(early, self.vectors.vector)
        parts = self.effects.features(early, window, new), self.vectors.features(early, window, new)
        return np.hstack(parts, dtype=np.float32)

    def all_features(self, early: Events, window: float, time_unit: str | None) -> np.ndarray:
        return np.hstack(
            [nameless_features(early, window, time_unit), self.features(early, window)]
        )

    def aligned(self, own_ids: np.ndarray, ids: np.ndarray) -> NodeHistory:
        """The same with one row for each of `ids`; a node never seen gets zeros."""
        rows = find_rows(ids, own_ids)
        record, weight, vector = (
            table[rows] * (rows >= 0)[:, None]
            for table in (self.effects.record, self.effects.weight, self.vectors.vector)
        )
        return NodeHistory(Effects(record, weight), replace(self.vectors, vector=vector))


def nameless_features(
    early: Events, window: float, time_unit: str | None, era: np.ndarray | float = 1.0
) -> np.ndarray:
    """New cascades are taken to belong to the last era of the training data."""
    day = time_unit and in_time_unit("1d", time_unit)
    parts = timing_features(early, window), time_of_day(early, day or None)
    return np.column_stack([*parts, np.broadcast_to(era, len(early))]).astype(np.float32)


@dataclass(frozen=True)
class Forecast:
    """The distribution of some cascades' final sizes."""

    distribution: Distribution
    estimates: np.ndarray
    count: np.ndarray

    def size(self) -> np.ndarray:
        return self.distribution.size(self.estimates, self.count)

    def interval(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Whole sizes with equal tails beyond them, widened where need be to hold `size`."""
        low, high = (
            np.round(self.distribution.quantile(self.estimates, self.count, level))
            for level in ((1 - share) / 2, (1 + share) / 2)
        )
        size = self.size()
        low, high = np.minimum(low, np.floor(size)), np.maximum(high, np.ceil(size))
        return low.astype(np.int64), high.astype(np.int64)

    def logits(self, sizes: np.ndarray) -> np.ndarray:
        return self.distribution.logits(self.estimates, self.count, sizes)


@dataclass(frozen=True)
class SizeModel:
    growth: Head
    top: Head
    distribution: Distribution

    def forecast(self, features: np.ndarray, count: np.ndarray) -> Forecast:
        estimates = np.column_stack([head(features, count) for head in (self.growth, self.top)])
        return Forecast(self.distribution, estimates, count)


@dataclass(frozen=True)
class Predictor:
    node_ids: np.ndarray
    nodes: NodeHistory
    model: SizeModel
    viral_sizes: np.ndarray  # the training sizes at distribution.PERCENTILES
