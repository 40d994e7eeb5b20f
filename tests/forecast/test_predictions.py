import shutil
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from virality_data import HOUR, QUICK, SPANS, by_cascade, delays, planted, select, true_sizes

from hpcdiff import HpcdiffError
from hpcdiff.forecast.virality.estimator import ViralityPredictor

CHANCES = ["p_top10", "p_top5", "p_top1"]
STORED = Path(__file__).parents[1] / "stored/1/predictor.h5"


def scores(predictor, events, **options):
    return by_cascade(predictor.predict(events, **{"time_unit": "s", "until": np.inf} | options))


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def test_nothing_after_the_window_counts(predictor, new):
    late = delays(new) > HOUR
    renamed = new | {"node": np.where(late, np.char.add("x", new["node"]), new["node"])}
    assert_same(scores(predictor, new), scores(predictor, select(new, ~late)))
    assert_same(scores(predictor, new), scores(predictor, renamed))


def test_a_cascade_scores_the_same_alone(predictor, new):
    together = scores(predictor, new)
    for name in together["cascade"][:5]:
        alone = scores(predictor, select(new, new["cascade"] == name))
        assert_same(alone, select(together, together["cascade"] == name))


def test_the_time_unit_and_the_date_do_not_count(predictor, new):
    later = new | {"time": new["time"] / HOUR + 24 * 14_000}
    np.testing.assert_allclose(
        scores(predictor, later, time_unit="h")["size"], scores(predictor, new)["size"], rtol=0.01
    )


def test_an_event_on_the_edge_of_the_window_is_inside(predictor):
    starts = np.arange(200) * 0.1 + 338299.765278
    events = {
        "cascade": np.repeat(np.arange(200), 3),
        "node": np.tile(["a", "b", "c"], 200),
        "time": ((starts[:, None] + [0, 1, 1.0001]) / 24).ravel(),
    }
    assert set(scores(predictor, events, time_unit="d")["early_count"]) == {2}


def test_probabilities_and_intervals_are_calibrated(predictor, new):
    found, size = scores(predictor, new), true_sizes(new)
    assert 0.88 < np.mean((found["low"] <= size) & (size <= found["high"])) < 0.98
    assert abs(np.mean(np.log(found["size"] / size))) < 0.05
    for name, limit in predictor.report_["viral_above"].items():
        chance, viral = found[f"p_{name}"], size > limit
        band = np.digitize(chance, [0.02, 0.1, 0.3, 0.6])
        expected, observed = np.bincount(band, chance), np.bincount(band, viral)
        assert (np.abs(observed - expected) < 3 * np.sqrt(expected + 1) + 0.1 * expected).all()


def test_the_columns_agree(predictor, new):
    found = predictor.predict(pd.DataFrame(new), time_unit="s")
    assert (np.diff(found["size"]) <= 0).all()
    ordered = [found[name] for name in ("early_count", "low", "size", "high")]
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert (np.diff([np.ones(3000), *(found[name] for name in CHANCES)], axis=0) <= 0).all()
    half = predictor.predict(new, time_unit="s", interval=0.5)
    assert (half["high"] <= found["high"]).all() and (half["high"] < found["high"]).any()


def test_loud_nodes_raise_the_forecast_and_strangers_are_ordinary(predictor):
    adopters = {"loud": ["n1", "n2"], "plain": ["n101", "n102"], "strange": ["a", "b"]}
    rows = [(name, node, 600 * i) for name in adopters for i, node in enumerate(adopters[name])]
    found = scores(predictor, pd.DataFrame(rows, columns=["cascade", "node", "time"]))
    loud, plain, strange = found["size"]
    assert loud > 2 * plain and loud > 1.5 * strange and strange > 2
    assert found["unknown_nodes"].tolist() == [0, 0, 2]


def test_a_cascade_that_is_viral_already_is_certain(predictor):
    crowd = {"cascade": ["c"] * 500, "node": np.arange(500), "time": np.zeros(500)}
    found = scores(predictor, crowd)
    assert [found[name][0] for name in CHANCES] == [1, 1, 1] and found["size"][0] >= 500


@pytest.mark.parametrize(
    ("until", "young"),
    [
        (None, [False, True]),
        (7199, [False, True]),
        ("1970-01-01T02:00", [False, False]),
        ("1970-01-01T02:30+01:00", [False, True]),
        ("19700101015959", [False, True]),
        (datetime(1970, 1, 2, tzinfo=UTC), [False, False]),
    ],
)
def test_young_cascades_are_marked(predictor, until, young):
    events = {"cascade": ["a", "b"], "node": ["n1", "n1"], "time": [0, HOUR]}
    assert scores(predictor, events, until=until)["young"].tolist() == young


def test_only_cascades_watched_to_the_horizon_give_labels():
    events = planted(200, days=4)
    starts = events["time"][delays(events) == 0]
    report = ViralityPredictor(**SPANS, **QUICK).fit(events, time_unit="s").report_
    watched = len(set(starts[starts + 24 * HOUR <= events["time"].max()]))
    assert (report["labelled_cascades"], report["unlabelled_cascades"]) == (watched, 200 - watched)
    cut = select(events, events["time"] < 2 * 24 * HOUR)
    report = ViralityPredictor(**SPANS, **QUICK).fit(cut, time_unit="s").report_
    assert 20 <= report["labelled_cascades"] <= np.sum(starts <= 24 * HOUR)


@pytest.mark.parametrize("model", ["cascade", "pairwise"])
@pytest.mark.parametrize("times", [[0], [0, 0, 0], [0, 5000, 6000]], ids=str)
def test_cascades_that_are_all_alike_are_predicted_exactly(times, model):
    cascade, place = np.divmod(np.arange(30 * len(times)), len(times))
    events = {"cascade": cascade, "node": place, "time": cascade + np.array(times)[place]}
    fitted = ViralityPredictor(**SPANS, **QUICK, model=model)
    found = scores(fitted.fit(events, time_unit="s", until=np.inf), events)
    np.testing.assert_allclose(found["size"], len(times), rtol=1e-3)
    assert (found["p_top10"] < 0.05).all()


def test_the_file_gives_the_same_scores(predictor, new, tmp_path):
    predictor.save(tmp_path / "predictor.h5")
    loaded = ViralityPredictor.load(tmp_path / "predictor.h5")
    assert_same(scores(loaded, new), scores(predictor, new))
    assert clone(loaded).get_params().items() >= predictor.get_params().items()


def test_a_file_of_the_first_format_keeps_its_meaning():
    """The trees read features by position, so a change to any feature needs a new format."""
    adopters = [["n1", "n2", "n90"], ["n70", "n3"], ["n80", "n81", "n82", "new"], ["n99"]]
    rows = [(c, n, 20_000 * c + 700 * i) for c, ns in enumerate(adopters) for i, n in enumerate(ns)]
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    found = scores(ViralityPredictor.load(STORED), events)
    np.testing.assert_allclose(found["size"], [9.7315, 5.1796, 9.6736, 2.5107], rtol=1e-3)
    np.testing.assert_allclose(found["p_top10"], [0.1301, 0.017391, 0.075108, 0.0022319], rtol=1e-2)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("top/child", lambda values: values + 10**6),
        ("growth/feature", lambda values: values - 1),
        ("nodes/record", lambda values: values[:3]),
        ("axes/centre", lambda values: values[:3]),
        ("distribution/tail", None),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, name, change):
    with h5py.File(shutil.copy(STORED, tmp_path), "r+") as file:
        values = file.pop(name)[()]
        if change:
            file[name] = change(values)
    with pytest.raises(HpcdiffError, match="is damaged"):
        ViralityPredictor.load(tmp_path / STORED.name)


@pytest.mark.parametrize(
    ("options", "fitting", "message"),
    [
        ({}, {"time_unit": None}, "--time-unit"),
        ({"window": "2d"}, {}, "shorter than the horizon"),
        ({"window": 0}, {}, "longer than 0"),
        ({"horizon": "99d"}, {}, "only 0 of 50 cascades were watched"),
        ({"windows": "1h"}, {}, "unknown option 'windows'"),
        ({"model": "deep"}, {}, "cascade or pairwise"),
        ({}, {"until": 5}, "go on after"),
        ({}, {"until": "soon"}, "a date like"),
        ({}, {"until": "nan"}, "a date like"),
        ({}, {"unit": "s"}, "unknown option"),
    ],
)
def test_bad_requests_name_the_cause(options, fitting, message):
    with pytest.raises(HpcdiffError, match=message):
        ViralityPredictor(**SPANS | options).fit(planted(50), **{"time_unit": "s"} | fitting)


def test_predicting_needs_a_fit_and_a_time_unit(predictor, new):
    with pytest.raises(HpcdiffError, match="call fit"):
        ViralityPredictor().predict(new)
    with pytest.raises(HpcdiffError, match="--time-unit"):
        predictor.predict(new)


def test_options_belong_to_the_constructor(new):
    predictor = ViralityPredictor("1h", "1d", dim=8)
    assert repr(clone(predictor)) == "ViralityPredictor(window='1h', horizon='1d', dim=8)"
    names = {"window", "horizon", "model", "dim", "epochs", "threads", "seed", "progress"}
    assert predictor.get_params().keys() == names
    with pytest.raises(HpcdiffError, match="dim is an option of the estimator"):
        predictor.fit(new, dim=4)
    with pytest.raises(HpcdiffError, match="did you mean window"):
        ViralityPredictor(windw="1h")
