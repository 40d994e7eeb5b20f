import numpy as np
import pandas as pd
import pytest
from hpcdiff._ext.cpu import vector_paths
from hypothesis import given, strategies as st
from support import ROOT, cli_error, cli_json

import hpcdiff
from hpcdiff import HpcdiffError, predict_next
from hpcdiff.forecast.adoption.ranking import Ranking

FIRST = ROOT / "tests/stored/1"


def events_of(path):
    data = hpcdiff.read_cascades(path)
    cascade = np.repeat(data.cascades.id, np.diff(data.cascades.offset))
    node = data.nodes.id[data.cascades.partner]
    return pd.DataFrame({"cascade": cascade, "node": node, "time": data.time})


def table(*args, **options):
    found = pd.DataFrame(predict_next(*args, **options).columns())
    return found.sort_values(["cascade", "rank"], ignore_index=True)


@pytest.fixture(scope="module")
def held_out(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("next") / "model.h5"
    return path, hpcdiff.train(planted[0], path, dim=16, holdout=0.2, seed=3)


@pytest.mark.parametrize("path", vector_paths())
@given(st.integers(1, 200), st.integers(0, 20), st.integers(1, 15), st.integers(1, 70))
def test_the_lists_are_those_of_a_full_sort(path, nodes, dim, cascades, top):
    rng = np.random.default_rng([nodes, dim, cascades, top])
    # Small whole numbers sum exactly, and often tie.
    prior, a, m = (
        rng.integers(-3, 4, shape).astype(np.float32)
        for shape in (nodes, (nodes, dim), (cascades, dim))
    )
    responded = rng.random((cascades, nodes)) < rng.random()
    offset = np.append(0, np.cumsum(responded.sum(axis=1)))
    found, scores = Ranking(prior, a, path).best(m, offset, np.nonzero(responded)[1], top)
    for row, all_scores in enumerate(m @ a.T + prior):
        order = np.lexsort((-prior, -all_scores))
        wanted = order[~responded[row, order]][:top].tolist()
        assert found[row].tolist() == wanted + [-1] * (top - len(wanted))
        assert scores[row, : len(wanted)].tolist() == all_scores[wanted].tolist()


def test_a_new_cascade_is_placed_by_its_own_events_alone(planted):
    data, model = planted
    new = pd.DataFrame({"cascade": "0", "node": [*map(str, range(100, 108)), "stranger"]})
    new["time"] = np.arange(len(new)) / 100
    alone = table(model, new, top=10)
    assert alone["rank"].tolist() == list(range(1, 11)) and alone.score.is_monotonic_decreasing
    assert alone.node.astype(int).between(108, 149).all()
    among = table(model, pd.concat([events_of(data).query("cascade != '0'"), new]), top=10)
    assert among.query("cascade == '0'").equals(alone)


def test_a_list_holds_all_but_the_responders_when_it_runs_out(planted):
    events = events_of(planted[0]).head(200)
    found, nodes = table(planted[1], events, top=10**9), hpcdiff.load_model(planted[1]).node_ids
    for cascade, own in events.groupby("cascade"):
        assert sorted([*found.node[found.cascade == cascade], *own.node]) == sorted(nodes)


def test_a_cascade_of_strangers_gets_the_prior(planted):
    events = {"cascade": [1, 1, 2], "node": ["x", "y", "0"], "time": [0, 1, 0]}
    found, model = predict_next(planted[1], events), hpcdiff.load_model(planted[1])
    assert found.report["events_of_unknown_nodes"] == 2
    assert found.report["cascades_without_known_nodes"] == 1
    prior = model.parameters["power"] * np.log(model.arrays["nodes/events"])
    best = np.sort(prior + model.arrays["nodes/offset"])[::-1][:20]
    assert found.scores[found.cascade_ids == "1"][0] == pytest.approx(best, abs=1e-5)


def test_times_are_converted_to_the_models_unit(planted):
    events = events_of(planted[0]).assign(time=lambda e: (e.time * 100).round())
    fitted = hpcdiff.CascadeEmbedding(dim=8).fit(
        events.assign(time=events.time * 60), time_unit="s"
    )
    seconds = table(fitted, events.assign(time=events.time * 60), time_unit="s")
    assert table(fitted, events, time_unit="m").equals(seconds)
    assert not table(fitted, events, time_unit="s").equals(seconds)
    assert "times" in predict_next(fitted, events).report


def test_recall_is_of_the_responses_that_training_kept_out(planted, held_out):
    model, trained = held_out
    found = predict_next(model, planted[0], holdout=0.2, top=3)
    assert found.nodes.shape[1] == 3 and "caution" not in found.report
    assert found.report["hidden"] == trained["held_out"]["events"]
    assert found.report["recall_at_20"] > 3 * found.report["popularity_recall_at_20"] > 0
    listed = table(model, planted[0], holdout=0.2).merge(events_of(planted[0]))
    assert len(listed) / found.report["hidden"] == found.report["recall_at_20"]


def test_recall_falls_to_popularitys_on_shuffled_data(planted):
    events = events_of(planted[0])
    events["node"] = np.random.default_rng(0).permutation(events.node)
    report = predict_next(planted[1], events, holdout=0.3).report
    assert report["recall_at_20"] < report["popularity_recall_at_20"] + 0.02
    assert "inflated" in report["caution"]


def test_leaked_recall_is_refused(planted, held_out):
    for model, options in (planted[1], {}), (held_out[0], {"seed": 4}):
        with pytest.raises(HpcdiffError, match="inflated"):
            predict_next(model, planted[0], holdout=0.2, **options)
    with pytest.raises(HpcdiffError, match=r"use --holdout 0\.2 with seed 3"):
        predict_next(held_out[0], planted[0], holdout=0.3)


def test_a_format_1_model_ranks_too():
    found = table(FIRST / "model.h5", FIRST / "cascades.h5", top=3)
    assert len(found) > 30 and np.isfinite(found.score).all()
    assert found.merge(events_of(FIRST / "cascades.h5")).empty


def test_bad_input_is_refused(planted):
    data, model = planted
    assert "pairwise model" in cli_error("next", "predict", FIRST / "pairwise.h5", data)
    for call, message in [
        (lambda: predict_next(model, data, top=0), "top"),
        (lambda: predict_next(model, data, output=model), "also an input"),
        (lambda: predict_next(hpcdiff.CascadeEmbedding(), data), "fit the estimator"),
        (lambda: predict_next(model, {"cascade": [1], "node": ["x"], "time": [0]}), "none of"),
    ]:
        with pytest.raises(HpcdiffError, match=message):
            call()


@pytest.mark.mpi
def test_ranks_and_threads_change_nothing(planted, held_out, tmp_path):
    one, many = tmp_path / "one.csv", tmp_path / "many.csv"
    report = predict_next(held_out[0], planted[0], holdout=0.1, output=one, threads=2).report
    options = "--holdout", 0.1, "-o", many
    shared = cli_json("next", "predict", held_out[0], planted[0], *options, ranks=3)
    assert shared == report | {"output": str(many)}
    assert one.read_bytes() == many.read_bytes()
    assert list(pd.read_csv(one)) == ["cascade", "rank", "node", "score"]


@pytest.mark.mpi
def test_ranks_may_outnumber_the_cascades(planted, tmp_path):
    (tmp_path / "new.csv").write_text("cascade,node,time\na,1,0\na,2,0.1\n")
    report = cli_json("next", "predict", planted[1], "new.csv", "--top", 2, ranks=2, cwd=tmp_path)
    assert [row["node"] for row in report["lists"]] == list(
        table(planted[1], tmp_path / "new.csv", top=2).node
    )
