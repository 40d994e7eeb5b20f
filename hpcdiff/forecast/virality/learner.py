"""From features to sizes: boosted trees, tuned and blended on cascades that they did not see.

A head with shift c learns log((size + c) / (count + c)). With c = 0 that is log growth. With c
at a large cascade's size it is "top growth", which cares for telling the large from the huge.
"""

from dataclasses import dataclass

import numpy as np

from hpcdiff.forecast.crew import Crew
from hpcdiff.forecast.trees import MAX_DEPTH, Trees, from_lightgbm, summed
from hpcdiff.forecast.virality.linear import apply_linear, fit_ridge
from hpcdiff.forecast.virality.timing import SMOOTH_COLUMNS
from hpcdiff.rng import stream_key

_FOLDS = 4
_BLOCKS_PER_FOLD = 5  # Neighbours in time are often one story, so they are held out together.
_ROUNDS = 120
_ROUNDS_PER_CHECK = 10
_SHIFT_PERCENTILE = 90
_ROWS_PER_TREE = 30_000
_DOUBTS = 2  # Standard errors.

type _Rows = tuple[np.ndarray, list[np.ndarray], np.ndarray]  # features, targets and folds
type _Grown = tuple[np.ndarray, Trees, np.ndarray]


@dataclass(frozen=True)
class Head:
    shift: float
    start: np.ndarray  # linear weights
    trees: Trees

    def __call__(self, features: np.ndarray, count: np.ndarray) -> np.ndarray:
        value = apply_linear(self.start, features[:, :SMOOTH_COLUMNS]) + self.trees(features)
        return _size(value, count, self.shift)


def top_shift(size: np.ndarray) -> float:
    return float(np.percentile(size, _SHIFT_PERCENTILE))


def log_growth(count: np.ndarray, size: np.ndarray, shift: float = 0) -> np.ndarray:
    return np.log((size + shift) / (count + shift))


def _size(value: np.ndarray, count: np.ndarray, shift: float) -> np.ndarray:
    return count + np.expm1(value.clip(0)) * (count + shift)


@dataclass(frozen=True)
class _Member:
    """The folds' models for one shift and one set of columns."""

    start: np.ndarray
    trees: Trees
    held_out: np.ndarray


class Learner:
    """Rows are in order of time. The first `timing_columns` features know no node's name."""

    def __init__(
        self,
        features: np.ndarray,
        timing_columns: int,
        count: np.ndarray,
        size: np.ndarray,
        seed: int,
        crew: Crew,
    ) -> None:
        self._count, self._size = count, size
        self._shifts = 0.0, top_shift(size)
        self._targets = [log_growth(count, size, c) for c in self._shifts]
        self._fold = np.arange(len(size)) * _FOLDS * _BLOCKS_PER_FOLD // len(size) % _FOLDS
        tasks = [
            (columns, head, fold, stream_key(seed, "trees", head, fold) % 2**31)
            for columns in (features.shape[1], timing_columns)
            for head in range(len(self._shifts))
            for fold in range(_FOLDS)
        ]
        grown = crew.map(_grow, (features, self._targets, self._fold), tasks)
        members = [
            self._member(grown[i * _FOLDS : (i + 1) * _FOLDS], target)
            for i, target in enumerate(2 * self._targets)
        ]
        self._full, self._timing = members[: len(self._shifts)], members[len(self._shifts) :]

    def _member(self, folds: list[_Grown], target: np.ndarray) -> _Member:
        starts, trees, curves = zip(*folds, strict=True)
        held_out = np.empty((len(curves[0]), len(target)))
        for fold, curve in enumerate(curves):
            held_out[:, self._fold == fold] = curve
        best = int(np.argmin((held_out - target) ** 2 @ recency_weights(len(target))))
        kept = summed([part.first(best * _ROUNDS_PER_CHECK) for part in trees])
        return _Member(np.mean(starts, axis=0), kept.times(1 / _FOLDS), held_out[best])

    def heads(self, with_nodes: bool) -> tuple[list[Head], np.ndarray]:
        """The heads, and their sizes for the training rows when held out, one column each."""
        heads, sizes = [], []
        for shift, target, timing, full in zip(
            self._shifts, self._targets, self._timing, self._full, strict=True
        ):
            change = full.held_out - timing.held_out
            trust = _trust(change, target - timing.held_out) if with_nodes else 0.0
            parts = [timing.trees.times(1 - trust), full.trees.times(trust)]
            heads.append(Head(shift, timing.start, summed(parts)))
            sizes.append(_size(timing.held_out + trust * change, self._count, shift))
        return heads, np.column_stack(sizes)


def recency_weights(rows: int) -> np.ndarray:
    """Late cascades are the better guide to new ones. The weights average 1."""
    return (np.arange(rows) + 0.5) * 2 / rows


def _trust(change: np.ndarray, error: np.ndarray) -> float:
    """The share of the nodes' correction that held up, less a margin for chance."""
    weighted = recency_weights(len(change)) * change
    scale = weighted @ change
    if not scale:
        return 0.0
    share = weighted @ error / scale
    doubt = np.linalg.norm(weighted * (error - share * change)) / scale
    return float(np.clip(share - _DOUBTS * doubt, 0, 1))


def _grow(shared: _Rows, task: tuple[int, int, int, int]) -> _Grown:
    """One fold's linear start and trees, and its held-out values as the trees are added."""
    import lightgbm

    (features, targets, folds), (columns, head, fold, seed) = shared, task
    seen, held_out = features[folds != fold, :columns], features[folds == fold]
    target = targets[head][folds != fold]
    start = fit_ridge(seen[:, :SMOOTH_COLUMNS], target, 1.0)
    settings = {
        "learning_rate": 0.08,
        "num_leaves": 15,
        "max_depth": MAX_DEPTH,
        "min_data_in_leaf": int(np.clip(len(target) // 50, 8, 20)),
        "lambda_l2": 10,
        "feature_fraction": 0.3,
        "bagging_fraction": min(1, _ROWS_PER_TREE / len(target)),
        "bagging_freq": 1,
        "extra_trees": True,
        "max_bin": 31,
        "bin_construct_sample_cnt": 2000,
        "use_missing": False,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "seed": seed,
        "verbose": -1,
    }
    rest = target - apply_linear(start, seen[:, :SMOOTH_COLUMNS])
    weights = (0.3 + 0.7 * recency_weights(len(folds)))[folds != fold]
    booster = lightgbm.train(settings, lightgbm.Dataset(seen, rest, weight=weights), _ROUNDS)
    trees = from_lightgbm(booster.model_to_string())
    steps = [
        trees(held_out, slice(first, first + _ROUNDS_PER_CHECK))
        for first in range(0, _ROUNDS, _ROUNDS_PER_CHECK)
    ]
    return start, trees, np.cumsum([apply_linear(start, held_out[:, :SMOOTH_COLUMNS]), *steps], 0)
