import layer_reference as reference
import numpy as np
import pytest
from hpcdiff._ext.cpu import vector_paths
from hpcdiff._ext.shards import renumber, rows_read
from hypothesis import given, strategies as st
from scipy.stats import rankdata
from support import cli_json

from hpcdiff import CascadeEmbedding, load_model
from hpcdiff.embedding.clock import apply_clock, fit_clock
from hpcdiff.embedding.layer import LayerLearner
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.io.storage.cascades import create_cascades
from hpcdiff.parallel.world import World


def learner_on(data, **settings):
    return LayerLearner(data, LayerSettings(clock="linear", **settings), Run(), 3, World())


def state_of(learner):
    return {name: slab.rows.astype(float) for name, slab in learner.state().items()}


def assert_follows_reference(data, model):
    state = state_of(learner_on(data, dim=model.parameters["dim"]))
    for record in model.history:
        objective = reference.epoch(data, state, model.parameters, 3, record["epoch"])
        assert record["objective"] == pytest.approx(objective, rel=1e-4)
    for name, expected in state.items():
        np.testing.assert_allclose(model.arrays[name], expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize("path", vector_paths())
@pytest.mark.parametrize("dim", [1, 16, 23, 48, 64, 128, 200])
def test_every_path_and_width_equals_the_reference(path, dim, monkeypatch):
    monkeypatch.setenv("HPCDIFF_VECTOR_PATH", path)
    data = reference.random_cascades()
    fitted = CascadeEmbedding(dim=dim, epochs=3, clock="linear", seed=3).fit(data)
    assert fitted.report_["vector_path"] == path
    assert_follows_reference(data, fitted.model_)


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_ranks_equal_the_reference(ranks, tmp_path):
    data = reference.random_cascades()
    with create_cascades(tmp_path / "data.h5", data, {}):
        pass
    options = "--dim", 20, "--epochs", 3, "--clock", "linear", "--seed", 3
    cli_json("train", "data.h5", "-o", "model.h5", *options, ranks=ranks, cwd=tmp_path)
    assert_follows_reference(data, load_model(tmp_path / "model.h5"))


def test_a_row_longer_than_the_pool_equals_the_reference():
    data = reference.random_cascades(nodes=4000, cascades=2, events=4000)
    assert np.diff(data.cascades.offset).max() > 1500
    fitted = CascadeEmbedding(dim=8, epochs=2, clock="linear", seed=3).fit(data)
    assert_follows_reference(data, fitted.model_)


@pytest.fixture
def point():
    data = reference.random_cascades()
    rng = np.random.default_rng(1)
    cascades, nodes = (rng.normal(size=(len(rows), 4)) for rows in (data.cascades, data.nodes))
    return data, cascades, nodes, {"rate": 2, "bias": -2, "silence": 5, "l2": 0.7}


def test_gradients_equal_finite_differences(point):
    data, cascades, nodes, p = point
    sides = (
        (data.cascades, data.nodes, cascades, nodes),
        (data.nodes, data.cascades, nodes, cascades),
    )
    for (rows, other_rows, own, other), times in zip(
        sides, reference.linear_times(data), strict=True
    ):
        gradient = reference.exact_gradient(rows, other_rows, times, own, other, p)
        for index in np.ndindex(own.shape):
            values = []
            for shift in 1e-5, -2e-5:
                own[index] += shift
                values.append(reference.objective(data, cascades, nodes, p))
            own[index] += 1e-5
            assert gradient[index] == pytest.approx((values[0] - values[1]) / 2e-5, abs=1e-4)


def test_the_kernels_sampled_gradient_is_unbiased(point):
    data, cascades, nodes, p = point
    learner = learner_on(data, dim=4, step=1, **p)
    state = learner.state()
    state["nodes/vector"].rows[:] = nodes
    samples = []
    for epoch in range(3000):
        state["cascades/vector"].rows[:] = cascades
        state["cascades/gradient_squares"].rows[:] = 0
        learner.half_step(learner.cascades, learner.nodes, epoch)
        length = np.sqrt(state["cascades/gradient_squares"].rows)[:, None]
        samples.append((state["cascades/vector"].rows - cascades) * (length + p["l2"]))
    times = reference.linear_times(data)[0]
    exact = reference.exact_gradient(data.cascades, data.nodes, times, cascades, nodes, p)
    standard_error = np.std(samples, axis=0) / np.sqrt(len(samples))
    assert np.abs((np.mean(samples, axis=0) - exact) / standard_error).max() < 4.5
    assert standard_error.mean() < 0.02 * np.abs(exact).mean()


@given(st.lists(st.integers(0, 299)), st.integers(0, 300), st.integers(0, 40))
def test_local_numbers_lead_back_to_the_global_rows(partners, first, owned):
    last = min(300, first + owned)
    partner = np.array(partners, np.int32)
    held = rows_read(partner, first, last, 300)
    assert held.tolist() == sorted({*partners, *range(first, last)})
    renumber(partner, held, 300)
    assert held[partner].tolist() == partners


@given(st.lists(st.sampled_from([0, 1, 2]) | st.floats(0, 1e9, width=32), min_size=1))
def test_the_clock_gives_mid_ranks(delays):
    delay = np.array(delays, np.float32)
    expected = (rankdata(delay) - 0.5) / len(delay)
    apply_clock(fit_clock("quantile", delay, np.array([0, len(delay)]), World()), delay)
    np.testing.assert_allclose(delay, expected, atol=2 / 1024)
