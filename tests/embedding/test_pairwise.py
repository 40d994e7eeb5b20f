import csv

import numpy as np
import pytest
from hpcdiff._ext.cpu import vector_paths
from hypothesis import given, strategies as st
from scipy.stats import pearsonr
from support import cli_error, cli_json, public_data, same_model

from hpcdiff import (
    CascadeEmbedding,
    HpcdiffError,
    PairwiseEmbedding,
    load_model,
    rank_influence,
    strongest_edges,
    train,
)
from hpcdiff.embedding.network import strongest_pairs
from hpcdiff.embedding.pairwise import PairwiseLearner
from hpcdiff.embedding.settings import PairwiseSettings, Run
from hpcdiff.io.arranging.build import build_cascades
from hpcdiff.parallel.world import World


def infection_times(data, window):
    """Cascades by nodes, in windows; infinite for those not infected inside the window."""
    times = np.full((len(data.cascades), len(data.nodes)), np.inf)
    cascade = np.repeat(np.arange(len(data.cascades)), np.diff(data.cascades.offset))
    times[cascade, data.cascades.partner] = data.cascades.delay / window
    return np.where(times <= 1, times, np.inf)


def exposures(times):
    """How long each source acted on each target, and whether it came strictly earlier."""
    lasted = np.minimum(times, 1)[None] - times[:, None]
    return np.maximum(lasted, 0), (times[:, None] < times[None]) & np.isfinite(times)


def quadratic_likelihood(influence, selectivity, all_times, background):
    rates, total = influence @ selectivity.T, 0
    for times in all_times:
        lasted, earlier = exposures(times)
        hazard = ((rates + background) * earlier).sum(axis=0)
        total += np.log(hazard[hazard > 0]).sum() - (rates * lasted).sum()
    return total


def gradient_by_rates(influence, selectivity, times, background):
    lasted, earlier = exposures(times)
    hazard = ((influence @ selectivity.T + background) * earlier).sum(axis=0)
    return earlier / np.where(hazard > 0, hazard, 1) - lasted


def tied_cascades(seed, nodes=12, cascades=6):
    rng = np.random.default_rng(seed)
    cascade, node = rng.integers(cascades, size=40), rng.integers(nodes, size=40)
    return build_cascades(range(cascades), range(nodes), cascade, node, rng.integers(6, size=40))


def learner_on(data, **settings):
    learner = PairwiseLearner(data, PairwiseSettings(window=4, **settings), Run(), 0, World())
    learner.state()["nodes/selectivity"].rows[:] *= np.linspace(0.5, 2, len(data.nodes))[:, None]
    return learner, *(slab.rows.astype(float) for slab in learner.state().values())


@pytest.mark.parametrize("path", vector_paths())
@given(seed=st.integers(0, 1000), dim=st.sampled_from([1, 5, 16, 40]))
def test_the_linear_likelihood_equals_the_quadratic_one_ties_included(path, monkeypatch, seed, dim):
    monkeypatch.setenv("HPCDIFF_VECTOR_PATH", path)
    data = tied_cascades(seed)
    learner, *vectors = learner_on(data, dim=dim)
    times = infection_times(data, 4)
    expected = quadratic_likelihood(*vectors, times, learner.parameters()["background"])
    assert learner.likelihood(np.ones(len(times), bool)) == pytest.approx(expected, rel=1e-5)


def test_the_gradient_equals_finite_differences():
    data = tied_cascades(0)
    _, influence, selectivity = learner_on(data, dim=3)
    times = infection_times(data, 4)
    by_rates = sum(gradient_by_rates(influence, selectivity, t, 0.01) for t in times)
    for table, gradient in (
        (influence, by_rates @ selectivity),
        (selectivity, by_rates.T @ influence),
    ):
        for index in np.ndindex(table.shape):
            before = quadratic_likelihood(influence, selectivity, times, 0.01)
            table[index] += 1e-8
            slope = (quadratic_likelihood(influence, selectivity, times, 0.01) - before) / 1e-8
            table[index] -= 1e-8
            assert gradient[index] == pytest.approx(slope, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("path", vector_paths())
@pytest.mark.parametrize("dim", [3, 32])
def test_an_epoch_equals_scaled_steps_along_the_quadratic_gradient(path, dim, monkeypatch):
    monkeypatch.setenv("HPCDIFF_VECTOR_PATH", path)
    data = tied_cascades(1)
    learner, influence, selectivity = learner_on(data, dim=dim)
    p, all_times = learner.parameters(), infection_times(data, 4)
    infected, left = np.isfinite(all_times), 1 - np.minimum(all_times, 1)
    events = infected.sum(axis=0)[:, None]
    exposure = left.sum(axis=0)[:, None] + p["prior"] * left.sum() / infected.sum()
    share = p["step"] / (events + p["step"])

    def step(table, rows, gains, charge):
        target = (events * table * gains + p["smoothing"] / dim) / charge
        table[rows] += (share * (target - table))[rows]

    for times, rows, time_left in zip(all_times, infected, left, strict=True):
        gains = (
            gradient_by_rates(influence, selectivity, times, p["background"]) + time_left[:, None]
        )
        step(selectivity, rows, gains.T @ influence, (exposure * influence).sum(axis=0))
        gains = (
            gradient_by_rates(influence, selectivity, times, p["background"]) + time_left[:, None]
        )
        step(influence, rows, gains @ selectivity, exposure * selectivity.sum(axis=0))
    learner.epoch([], False)
    for slab, expected in zip(learner.state().values(), (influence, selectivity), strict=True):
        np.testing.assert_allclose(slab.rows, expected, rtol=1e-3)


@pytest.fixture(scope="module")
def drawn():
    """Cascades drawn from the model, watched for 10 hours, and the true hourly rates."""
    rng = np.random.default_rng(0)
    rates = 0.004 * rng.gamma(0.4, size=(60, 3)) @ rng.gamma(0.4, size=(3, 60))
    events = []
    for cascade in range(8000):
        arrival, done = np.full(60, np.inf), np.zeros(60, bool)
        node = rng.integers(60)
        arrival[node] = 0
        while arrival[node] < 10 and not done[node]:
            events.append((cascade, node, arrival[node]))
            done[node] = True
            arrival = np.minimum(arrival, arrival[node] + rng.exponential(1 / rates[node]))
            node = np.argmin(np.where(done, np.inf, arrival))
    cascade, node, time = np.array(events).T
    ids = range(8000), range(60)
    return build_cascades(*ids, cascade.astype(int), node.astype(int), time, "h"), rates


@pytest.mark.parametrize("threads", [1, 2])
def test_fitted_rates_match_the_true_ones_and_held_out_likelihood_rises(drawn, threads):
    data, rates = drawn
    model = PairwiseEmbedding(dim=6, window="10h", holdout=0.1, threads=threads).fit(data).model_
    scored = [e["held_out_log_likelihood"] for e in model.history if "held_out_events" in e]
    assert scored[-1] > scored[0] + 0.05
    edges = strongest_edges(model, 10**9)
    assert len(edges["rate"]) == 60 * 59
    true = rates[edges["source"].astype(int), edges["target"].astype(int)]
    assert pearsonr(edges["rate"], true).statistic > 0.9
    assert edges["rate"].sum() == pytest.approx(true.sum(), rel=0.1)

    ranking = rank_influence(model)
    outgoing = np.bincount(edges["source"].astype(int), edges["rate"])
    np.testing.assert_allclose(
        ranking["influence"], outgoing[ranking["node"].astype(int)], atol=1e-3
    )
    topics = rank_influence(model, by_topic=True)
    assert topics["influence"].sum() == pytest.approx(ranking["influence"].sum())
    best = rank_influence(model, top=2, by_topic=True)
    assert best["node"].tolist() == topics["node"][topics["rank"] <= 2].tolist()


@given(st.integers(2, 700), st.integers(1, 5), st.integers(1, 3000), st.integers(0, 99))
def test_the_strongest_pairs_are_those_of_the_full_matrix(nodes, dim, top, seed):
    influence, selectivity = (
        np.random.default_rng(seed).gamma(0.3, size=(2, nodes, dim)).astype("f4")
    )
    rates = influence @ selectivity.T
    source, target = strongest_pairs(influence, selectivity, top)
    assert (source != target).all()
    assert len(set(zip(source, target, strict=True))) == len(source)
    expected = np.sort(rates[~np.eye(nodes, dtype=bool)])[-top:]
    np.testing.assert_allclose(np.sort(rates[source, target]), expected, rtol=1e-5, atol=1e-30)


def test_one_thread_repeats_and_resumes_exactly(sbm_file, tmp_path):
    options = {"model": "pairwise", "dim": 8, "epochs": 4}
    train(sbm_file, tmp_path / "whole.h5", **options)
    assert not train(sbm_file, tmp_path / "cut.h5", max_time="0s", **options)["finished"]
    assert train(sbm_file, tmp_path / "cut.h5", resume=True, **options)["resumed_from_epoch"] == 1
    assert same_model(tmp_path / "whole.h5", tmp_path / "cut.h5")


@pytest.mark.parametrize(
    "name",
    [
        "memetracker/cascade.txt",
        "twitter/cascade.txt",
        "netinf/example-cascades.txt",
        "infopath/example-cascades.txt",
    ],
)
def test_rates_stay_positive_and_finite_on_public_data(name):
    model = PairwiseEmbedding().fit(public_data(name)).model_
    for table in "influence", "selectivity", "vector":
        values = model.arrays[f"nodes/{table}"]
        assert values.min() > 0
        assert np.isfinite(values).all()


def test_links_keep_their_direction_and_ids_on_the_command_line(tmp_path):
    rows = [f"{c},007,0\n{c},b,1\n{c},late,99\n{c + 50},b,0\n{c + 100},z,0\n" for c in range(50)]
    (tmp_path / "events.csv").write_text("cascade,node,time\n" + "".join(rows))
    options = "--model", "pairwise", "--window", "1m", "--time-unit", "s"
    report = cli_json("train", "events.csv", "-o", "model.h5", *options, cwd=tmp_path)
    assert (report["window"], report["events_after_window"]) == (60, 50)
    assert load_model(tmp_path / "model.h5").parameters["window"] == 60
    cli_json("edges", "model.h5", "--top", 2, "-o", "edges.csv", cwd=tmp_path)
    header, first, _ = csv.reader((tmp_path / "edges.csv").read_text().splitlines())
    assert (header, first[:2]) == (["source", "target", "rate"], ["007", "b"])
    assert cli_json("influence", "model.h5", cwd=tmp_path)["nodes"][0]["node"] == "007"


@pytest.mark.mpi
def test_ranks_are_refused_with_the_command_to_use(sbm_file, tmp_path):
    message = cli_error("train", sbm_file, "-o", tmp_path / "m.h5", "--model", "pairwise", ranks=2)
    assert "--model pairwise --threads 2" in message
    assert not list(tmp_path.iterdir())


def test_requests_that_make_no_sense_name_the_cause(sbm_file):
    with pytest.raises(HpcdiffError, match="--time-unit"):
        PairwiseEmbedding(window="2h").fit(sbm_file)
    with pytest.raises(HpcdiffError, match="no event follows another"):
        PairwiseEmbedding().fit({"cascade": [1, 1], "node": [1, 2], "time": [5, 5]})
    with pytest.raises(HpcdiffError, match="--model pairwise"):
        strongest_edges(CascadeEmbedding(epochs=1).fit(sbm_file).model_, 5)
