import json
from dataclasses import replace

import h5py
import layer_reference as reference
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from support import cli_error, cli_json, public_data, run_python, same_model

from hpcdiff import CascadeEmbedding, HpcdiffError, load_model, read_cascades, train
from hpcdiff.io.arranging.build import build_cascades, select_events

SMALL = "cascade,node,time\na,007,1\na,-5,2\na,é,2\nb,007,3\nb,18446744073709551616,9\n"


def events_of(data):
    return np.repeat(np.arange(len(data.cascades)), np.diff(data.cascades.offset))


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("ranks", "options"),
    [
        (1, ["--threads", 2]),
        (2, []),
        (2, ["--exchange", "blocking"]),
        (3, ["--threads", 2]),
        (8, []),
    ],
)
def test_the_model_is_bit_identical_on_any_ranks_and_threads(ranks, options, sbm_file, tmp_path):
    alone = train(sbm_file, tmp_path / "alone.h5", holdout=0.1, tolerance=0.02)
    command = "train", sbm_file, "-o", tmp_path / "spread.h5", "--holdout", 0.1, "--tolerance", 0.02
    spread = cli_json(*command, *options, ranks=ranks)
    assert spread["ranks"] == ranks
    assert spread["converged"]
    assert spread["held_out"] == alone["held_out"]
    assert same_model(tmp_path / "alone.h5", tmp_path / "spread.h5")


@pytest.mark.mpi
def test_more_ranks_than_cascades_and_more_dimensions_than_nodes(tmp_path):
    (tmp_path / "small.csv").write_text(SMALL)
    for ranks in 1, 5:
        cli_json("train", "small.csv", "-o", f"{ranks}.h5", ranks=ranks, cwd=tmp_path)
    assert same_model(tmp_path / "1.h5", tmp_path / "5.h5")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.h5", "5.h5", "small.csv"]
    with h5py.File(tmp_path / "5.h5") as file:
        assert set(file["nodes/id"].asstr()) == {"007", "-5", "é", "18446744073709551616"}
        assert file["nodes/vector"].dtype == np.float32
        assert file["nodes/vector"].shape == (4, 128)
        assert np.isfinite(file["nodes/vector"]).all()


@pytest.mark.mpi
def test_python_gives_every_rank_the_model(sbm_file, tmp_path):
    script = f"""
from mpi4py import MPI
import hpcdiff
model = hpcdiff.CascadeEmbedding(epochs=3).fit({str(sbm_file)!r}, comm=MPI.COMM_WORLD)
model.save(f"{{MPI.COMM_WORLD.rank}}.h5")
"""
    result = run_python("-c", script, ranks=3, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    train(sbm_file, tmp_path / "alone.h5", epochs=3)
    assert same_model(tmp_path / "alone.h5", tmp_path / "2.h5")


def test_a_lone_process_trains_without_mpi_or_heavy_libraries(sbm_file, tmp_path):
    script = f"""
import json, sys
from hpcdiff.cli.main import main
assert main(["train", {str(sbm_file)!r}, "-o", "model.h5", "--epochs", "1"]) == 0
print(json.dumps(list(sys.modules)))
"""
    loaded = json.loads(run_python("-c", script, cwd=tmp_path).stdout.splitlines()[-1])
    assert "h5py" in loaded
    assert not {"mpi4py", "scipy", "sklearn", "duckdb", "pyarrow", "matplotlib"} & set(loaded)


def test_the_seed_decides_the_model(sbm_file):
    vectors = [
        CascadeEmbedding(epochs=2, seed=s).fit_transform(sbm_file) for s in (1, np.int8(1), 2)
    ]
    assert np.array_equal(vectors[0], vectors[1])
    assert not np.allclose(vectors[0], vectors[2])


@pytest.mark.parametrize("clock", ["quantile", "linear"])
def test_the_time_unit_does_not_matter(clock):
    data = reference.random_cascades()
    columns = data.cascades.id, data.nodes.id, events_of(data), data.cascades.partner
    hours, seconds = (
        CascadeEmbedding(epochs=5, clock=clock).fit_transform(build_cascades(*columns, times))
        for times in (data.time, data.time * 3600 + 86400)
    )
    np.testing.assert_allclose(hours, seconds, atol=1e-4)


def test_fitted_rates_follow_the_true_ones_and_held_out_likelihood_rises():
    data, true_rates = reference.drawn_from_model()
    model = CascadeEmbedding(dim=8, holdout=0.1, clock="linear").fit(data).model_
    scored = [e["held_out_log_likelihood"] for e in model.history if "held_out_auc" in e]
    assert scored[-1] > scored[0] + 0.2
    popularity = np.outer(model.arrays["cascades/events"], model.arrays["nodes/events"]) ** 0.5
    scores = model.arrays["cascades/vector"] @ model.node_vectors.T + model.arrays["nodes/offset"]
    fitted = popularity * reference.sigmoid(scores + model.parameters["bias"])
    assert spearmanr(fitted.ravel(), true_rates.ravel()).statistic > 0.7
    assert spearmanr(popularity.ravel(), true_rates.ravel()).statistic < 0.2


def test_defaults_learn_from_cascades_of_two():
    rng = np.random.default_rng(0)
    node = 20 * rng.integers(10, size=(1500, 1)) + rng.integers(20, size=(1500, 2))
    cascade = np.repeat(np.arange(1500), 2)
    data = build_cascades(range(1500), range(200), cascade, node.ravel(), rng.random(3000))
    fitted = CascadeEmbedding().fit(data)
    group = fitted.node_ids_.astype(int) // 20
    similarity = np.corrcoef(fitted.node_vectors_)
    assert roc_auc_score((group[:, None] == group).ravel(), similarity.ravel()) > 0.95


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["memetracker", "twitter"])
def test_held_out_responses_are_predicted_better_than_by_popularity(name, tmp_path):
    files = sorted(public_data(name).glob("*.txt"))
    report = cli_json("train", *files, "-o", tmp_path / "model.h5", "--holdout", 0.1, ranks=2)
    assert report["held_out"]["gain_over_popularity"] > 0.3
    assert report["held_out"]["auc"] > 0.7


def test_a_split_made_outside_the_trainer_agrees():
    data = read_cascades(sorted(public_data("memetracker").glob("*.txt")))
    rng = np.random.default_rng(0)
    held = (rng.random(data.events) < 0.1) & (data.cascades.delay > 0)
    model = CascadeEmbedding().fit(select_events(data, ~held)).model_
    cascade_row, node_row = (
        {name: row for row, name in enumerate(model.arrays[f"{side}/id"])}
        for side in ("cascades", "nodes")
    )
    cascade = np.array([cascade_row[c] for c in data.cascades.id[events_of(data)[held]]])
    node = np.array([node_row.get(u, -1) for u in data.nodes.id[data.cascades.partner[held]]])
    cascade, node = cascade[node >= 0], node[node >= 0]
    labels = np.repeat([1, 0], len(node))
    cascade = np.r_[cascade, rng.integers(len(cascade_row), size=len(node))]
    node = np.r_[node, rng.integers(len(node_row), size=len(node))]
    popularity = model.arrays["cascades/events"][cascade] * model.arrays["nodes/events"][node]
    scores = (model.arrays["cascades/vector"][cascade] * model.node_vectors[node]).sum(axis=1)
    fitted = np.log(popularity) / 2 + scores + model.arrays["nodes/offset"][node]
    assert roc_auc_score(labels, fitted) > roc_auc_score(labels, popularity) + 0.02


def test_the_model_file_logs_every_epoch(sbm_file, tmp_path):
    report = cli_json("train", sbm_file, "-o", tmp_path / "model.h5", "--epochs", 30)
    history = load_model(tmp_path / "model.h5").history
    assert report["epochs"] == 30
    assert [epoch["epoch"] for epoch in history] == list(range(1, 31))
    assert history[-1]["objective"] > history[0]["objective"] + 1
    total = sum(epoch["compute_seconds"] + epoch["wait_seconds"] for epoch in history)
    assert report["train_seconds"] == pytest.approx(total)


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--step", 1e30, "--l2", 0], "diverged"),
        (["--step", 1e4], "diverged"),
        (["--dim", 0], "dim must be"),
        (["--epoch", 3], "unrecognized"),
        (["--max-time", "soon"], "not a duration"),
        (["-o", "absent/model.h5"], "cannot write"),
    ],
)
def test_a_bad_run_ends_with_one_message_and_no_output(options, cause, sbm_file, tmp_path):
    assert cause in cli_error("train", sbm_file, "-o", "m.h5", *options, ranks=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.mpi
def test_an_empty_input_is_named(tmp_path):
    (tmp_path / "empty.csv").write_text("cascade,node,time\n")
    assert "empty.csv" in cli_error("train", "empty.csv", "-o", "m.h5", ranks=2, cwd=tmp_path)


def test_the_output_never_replaces_the_input(sbm_file):
    assert "also an input" in cli_error("train", sbm_file, "-o", sbm_file)


def test_events_that_point_outside_the_file_are_refused():
    data = reference.random_cascades()
    damaged = replace(data, nodes=replace(data.nodes, partner=data.nodes.partner + 1000))
    with pytest.raises(HpcdiffError, match="damaged"):
        CascadeEmbedding().fit(damaged)


def test_the_estimator_follows_scikit_learn():
    assert clone(CascadeEmbedding(dim=5).set_params(epochs=2)).get_params()["epochs"] == 2
    with pytest.raises(HpcdiffError, match=r"unknown option .dims."):
        CascadeEmbedding(dims=5)
