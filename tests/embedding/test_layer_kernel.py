import layer_reference as reference
import numpy as np
import pytest
from hpcdiff._ext.cpu import vector_paths
from hpcdiff._ext.shards import mark_rows, marked_rows, renumber
from hypothesis import given, strategies as st
from scipy.stats import rankdata

from hpcdiff._ext import vectorised
from hpcdiff.embedding import division, schedule
from hpcdiff.embedding.clock import apply_clock, fit_clock
from hpcdiff.embedding.layer import LayerLearner
from hpcdiff.embedding.learner import OBJECTIVE_UNITS
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.shard import read_shard
from hpcdiff.embedding.tables import LOG_EVENTS, OFFSETS, SQUARES, frozen_words, span_of, thawed
from hpcdiff.parallel.hosts import Host
from hpcdiff.parallel.world import World

P = {"rate": 2, "bias": -2, "silence": 5, "l2": 0.7}


def freeze(kernel, vectors, offsets, logs):
    dim = vectors.shape[1]
    frozen = np.empty((len(vectors), frozen_words(dim)), np.int32)
    kernel.freeze(frozen, vectors, offsets, logs, np.empty(span_of(dim), np.float32))
    return frozen


@pytest.mark.parametrize("path", vector_paths())
@pytest.mark.parametrize(("dim", "error"), [(1, 1e-6), (64, 0.01), (65, 0.15), (300, 0.15)])
def test_frozen_rows_keep_their_vectors(path, dim, error):
    kernel, rng = vectorised("layer", path), np.random.default_rng(0)
    vectors = (rng.normal(size=(50, dim)) * rng.lognormal(0, 3, (50, 1))).astype(np.float32)
    offsets, logs = rng.uniform(-1, 20, (2, 50)).astype(np.float32)
    found = thawed(kernel, freeze(kernel, vectors, offsets, logs), dim)
    lost = np.linalg.norm(found[0] - vectors, axis=1) / np.linalg.norm(vectors, axis=1)
    assert lost.mean() < error
    np.testing.assert_allclose(found[1:], [offsets, logs], atol=1e-3)


def test_the_reference_gradient_equals_finite_differences():
    data, rng = reference.random_cascades(), np.random.default_rng(1)
    vectors = [rng.normal(size=(len(rows), 3)) for rows in (data.cascades, data.nodes)]
    for side, own in zip(("cascades", "nodes"), vectors, strict=True):
        expected = reference.gradient(data, *vectors, 0.3, P, side)
        for index in np.ndindex(own.shape):
            values = []
            for shift in 1e-5, -2e-5:
                own[index] += shift
                values.append(reference.objective(data, *vectors, 0.3, P))
            own[index] += 1e-5
            assert expected[index] == pytest.approx((values[0] - values[1]) / 2e-5, abs=1e-4)


@pytest.mark.parametrize("path", vector_paths())
@pytest.mark.parametrize("dim", [1, 23, 64, 80, 128, 200])
@pytest.mark.parametrize("name", ["cascades", "nodes"])
def test_the_sampled_gradient_and_objective_average_to_the_reference(path, dim, name, monkeypatch):
    monkeypatch.setenv("HPCDIFF_VECTOR_PATH", path)
    monkeypatch.setattr(schedule, "STEPS", 1)
    data, rng = reference.random_cascades(150, 120, 5000), np.random.default_rng(dim)
    assert min(np.diff(rows.offset).max() for rows in (data.cascades, data.nodes)) > 64
    settings = LayerSettings(dim=dim, clock="linear", **P)
    learner, kernel = LayerLearner(data, settings, Run(), 3, Host(World())), vectorised("layer")
    sides, vectors = {"cascades": learner.cascades, "nodes": learner.nodes}, {}
    offsets = (rng.integers(-500, 500, len(data.nodes)) / 1024).astype(np.float32)
    learner.nodes.facts[OFFSETS] = offsets
    for each, side in sides.items():
        drawn = rng.normal(0, dim**-0.25, (len(side.vectors), dim)).astype(np.float32)
        side.frozen.own[:] = freeze(kernel, drawn, *side.facts[[OFFSETS, LOG_EVENTS]])
        vectors[each] = thawed(kernel, side.frozen.own, dim)[0]
    side, other = sides.pop(name), *sides.values()
    gradients, objectives, varying = [], [], {"step": 1, "penalty": P["l2"], "withholds": False}
    for epoch in range(300):
        side.vectors[:, :dim], side.facts[SQUARES] = vectors[name], 0
        learner.nodes.facts[OFFSETS] = offsets
        objectives.append(learner.half_step(side, other, epoch, varying)[0][0] / OBJECTIVE_UNITS)
        length = np.sqrt(side.facts[SQUARES])[:, None] + P["l2"]
        gradients.append((side.vectors[:, :dim] - vectors[name]) * length)
    exact = reference.gradient(data, *vectors.values(), offsets, P, name)
    assert np.linalg.norm(np.mean(gradients, axis=0) - exact) < 0.035 * np.linalg.norm(exact)
    assert not side.vectors[:, dim:].any()
    if name == "cascades":
        rest = data.events * np.log(P["rate"]) - P["l2"] / 2 * (vectors["nodes"] ** 2).sum()
        expected = reference.objective(data, *vectors.values(), offsets, P)
        assert np.mean(objectives) + rest == pytest.approx(expected, rel=0.005)


@given(st.integers(1, 12), st.integers(2, 40))
def test_hubs_parts_hold_every_event_once_and_balance_the_ranks(monkeypatch, ranks, part):
    monkeypatch.setattr(division, "PART_EVENTS", part)
    rows = reference.random_cascades().cascades
    hubs, bounds = division.divide(rows.offset, World(), ranks)
    shards = [read_shard(rows, hubs, bounds, rank, 0) for rank in range(ranks)]
    sizes = np.concatenate([np.diff(shard.offset) for shard in shards])
    real = np.concatenate([shard.real_rows() for shard in shards]).repeat(sizes)
    found = zip(real, np.concatenate([shard.partner for shard in shards]), strict=True)
    given_rows = np.arange(len(rows)).repeat(np.diff(rows.offset))
    assert sorted(found) == sorted(zip(given_rows, rows.partner, strict=True))
    assert sizes.max() <= part
    costs = [division.row_costs(np.diff(shard.offset)).sum() for shard in shards]
    assert max(costs) <= np.mean(costs) + division.row_costs(sizes).max()


@given(st.lists(st.integers(0, 299)))
def test_local_numbers_lead_back_to_the_global_rows(partners):
    partner, marks = np.array(partners, np.int32), np.zeros(5, np.uint64)
    mark_rows(marks, partner)
    assert marked_rows(marks).tolist() == sorted(set(partners))
    renumber(partner, marks)
    assert marked_rows(marks)[partner].tolist() == partners


@given(st.lists(st.sampled_from([0, 1, 2]) | st.floats(0, 1e9, width=32), min_size=1))
def test_the_clock_gives_mid_ranks(delays):
    delay = np.array(delays, np.float32)
    expected = (rankdata(delay) - 0.5) / len(delay)
    apply_clock(fit_clock("quantile", delay, np.array([0, len(delay)]), World()), delay)
    np.testing.assert_allclose(delay, expected, atol=2 / 1024)
