"""The predictor's parts against libraries and plain definitions."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import average_precision_score, f1_score

from hpcdiff.forecast.trees import MAX_DEPTH, from_lightgbm, summed
from hpcdiff.forecast.virality.metrics import Resamples, best_threshold
from hpcdiff.forecast.virality.vectors import divergence, novelty
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.sources import read_cascades

RANKINGS = st.lists(st.tuples(st.booleans(), st.sampled_from([0, 1, 2, 3.5, np.inf])), min_size=1)
EVENTS = st.lists(st.tuples(*(st.integers(0, n) for n in (3, 9, 6))), min_size=1, max_size=30)


def events_of(rows):
    columns = dict(zip(["cascade", "node", "time"], zip(*rows, strict=True), strict=True))
    return Events.by_start(read_cascades({name: np.array(c) for name, c in columns.items()}))


@pytest.mark.parametrize("noise", [0, 1])
def test_trees_equal_lightgbm(noise):
    rng = np.random.default_rng(0)
    features = rng.integers(-5, 5, (700, 6)).astype(np.float32)
    target = noise * (features[:, 0] * features[:, 1] + rng.normal(size=700))
    settings = {"max_depth": MAX_DEPTH, "min_data_in_leaf": 3, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(features, target), 20)
    trees = from_lightgbm(booster.model_to_string())
    np.testing.assert_allclose(trees(features), booster.predict(features), atol=1e-12)
    expected = booster.predict(features, num_iteration=7) + 2 * booster.predict(features)
    both = summed([trees.first(7), trees.times(0), trees.times(2)])
    np.testing.assert_allclose(both(features), expected, atol=1e-12)


@given(RANKINGS)
def test_scores_equal_scikit_learn(pairs):
    viral, score = map(np.array, zip(*pairs, strict=True))
    resamples = Resamples(len(viral), 3, np.random.default_rng(0))
    ap, f1 = resamples.average_precision(viral, score), resamples.f1(viral, score >= 2)
    repeats = np.column_stack([resamples.total(row) for row in np.eye(len(viral))]).astype(int)
    for index, times in enumerate(repeats):
        truth, ranks = np.repeat(viral, times), np.repeat(np.minimum(score, 9), times)
        expected = [np.nan, np.nan]
        if truth.any():
            expected = [average_precision_score(truth, ranks), f1_score(truth, ranks >= 2)]
        np.testing.assert_allclose([ap[index], f1[index]], expected)


@given(RANKINGS)
def test_no_threshold_has_a_better_f1(pairs):
    viral, score = map(np.array, zip(*pairs, strict=True))

    def f1(cut):
        return 2 * np.sum(viral & (score >= cut)) / (viral.sum() + np.sum(score >= cut))

    assert f1(best_threshold(viral, score)) == pytest.approx(max(map(f1, score)))


@given(EVENTS, st.integers(0, 4))
def test_a_window_holds_what_it_should(rows, window):
    earliest = {}
    for cascade, node, time in sorted(rows, reverse=True):
        earliest.setdefault(str(cascade), {})[str(node)] = time
    early = events_of(rows).first(window)
    assert (np.diff(early.start) >= 0).all() and len(early) == len(earliest)
    for row, name in enumerate(early.cascade_ids):
        own, times = early.cascade == row, earliest[name]
        inside = {node: t for node, t in times.items() if t <= min(times.values()) + window}
        assert dict(zip(early.node_ids[early.node[own]], early.time[own], strict=True)) == inside
        earlier = [sum(t < mine for t in inside.values()) for mine in early.time[own]]
        assert early.position[own].tolist() == earlier


@given(EVENTS, st.integers(1, 20))
def test_divergence_and_novelty_equal_their_definitions(rows, dim):
    events = events_of(rows)
    vector = np.random.default_rng(0).normal(size=(len(events.node_ids), dim)).astype(np.float32)
    vector[0] = 0
    for row in range(len(events)):
        own = vector[events.node[events.cascade == row]]
        length = np.linalg.norm(own, axis=1)
        cosine = own @ own.T / np.maximum(np.outer(length, length), 1e-30)
        pairs = np.tril(np.outer(length, length) > 0, -1)
        expected = 1 - cosine[pairs].mean() if pairs.any() else np.nan
        np.testing.assert_allclose(divergence(events, vector)[row], expected, atol=1e-5)
        closest = np.tril(cosine, -1).max(axis=1)
        found = novelty(events, vector)[events.cascade == row]
        np.testing.assert_allclose(found, 1 - closest**2, atol=1e-5)
