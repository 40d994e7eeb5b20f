import csv

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from support import cli_error, cli_json, public_data, run_cli
from virality_data import HOUR, QUICK, SPANS, delays, planted, select

from hpcdiff import HpcdiffError
from hpcdiff.forecast.virality.evaluation import evaluate_virality
from hpcdiff.io.tables.writer import write_table

OPTIONS = ("--window", "1h", "--horizon", "1d", "--time-unit", "s", "--dim", 8, "--epochs", 5)


def evaluate(events, **options):
    return evaluate_virality(
        events, **SPANS | QUICK | {"time_unit": "s", "until": np.inf} | options
    )


def by_predictor(result):
    return {row["predictor"]: row for row in result["scores"]}


@pytest.fixture(scope="module")
def study():
    return evaluate(planted(1000))


@pytest.fixture
def table(tmp_path):
    write_table(tmp_path / "events.csv", planted(300))
    return tmp_path / "events.csv"


def test_nothing_from_the_test_period_reaches_training(study):
    events, before = planted(1000), study["predictions"]
    first = before["period"] == 1
    tested = np.isin(events["cascade"], before["cascade"][first].astype(str))
    cut = events["time"][tested].min()
    hidden = (events["time"] >= cut) & (delays(events) > HOUR)
    assert (hidden & ~tested & (events["time"] - delays(events) < cut)).any()
    changed = select(events, ~hidden | (np.arange(len(hidden)) % 3 == 0))
    unseen = (changed["time"] >= cut) & ~np.isin(changed["cascade"], events["cascade"][tested])
    changed["node"] = np.where(unseen, np.char.add("x", changed["node"]), changed["node"])
    after = evaluate(changed)["predictions"]
    assert (after["true_size"] != before["true_size"])[first].any()
    for name in "cascade", "size", "low", "high", "size_bl", "size_iv", "divergence":
        np.testing.assert_array_equal(after[name][first], before[name][first], name)


def test_the_default_finds_planted_nodes(study):
    (gain,), scores = study["gain_over_bl"], by_predictor(study)
    assert gain["ap_low"] > 0.2 and gain["msle_low"] > 0.3
    assert scores["BL"]["msle"] < scores["count"]["msle"] / 2
    for row in scores.values():
        assert all(row[f"{s}_low"] < row[s] < row[f"{s}_high"] for s in ("ap", "f1", "msle"))


def test_nodes_that_say_nothing_cost_nothing():
    scores = by_predictor(evaluate(planted(1000, boost=1)))
    assert scores["default"]["msle"] < 1.02 * scores["BL"]["msle"]


def test_reported_scores_follow_from_the_predictions():
    events = planted(300)
    result = evaluate(events, percentiles=[80], model="pairwise")
    names, size = np.unique(events["cascade"], return_counts=True)
    start = {c: events["time"][events["cascade"] == c].min() for c in names}
    ap, msle = [], []
    for period in 1, 2:
        test = select(result["predictions"], result["predictions"]["period"] == period)
        over = [start[c] + 24 * HOUR < start[test["cascade"][0]] for c in names]
        assert sum(over) == result["periods"][period - 1]["training"]
        viral = test["true_size"] > np.percentile(size[over], 80)
        ap.append(average_precision_score(viral, test["early_count"]))
        msle.append(np.mean(np.log(test["size"] / test["true_size"]) ** 2))
    assert by_predictor(result)["count"]["ap"] == pytest.approx(np.mean(ap))
    assert by_predictor(result)["default"]["msle"] == pytest.approx(np.mean(msle))


def test_cascades_without_a_calendar_need_the_random_split():
    events = planted(100)
    events["time"] = delays(events)
    with pytest.raises(HpcdiffError, match="--split random"):
        evaluate(events)
    periods = evaluate(events, split="random")["periods"]
    assert periods == [{"training": 60, "test": 20}, {"training": 80, "test": 20}]


def test_memetracker_beats_timing_alone():
    result = evaluate_virality(public_data("memetracker"), "1h", "7d", time_unit="h")
    assert result["gain_over_bl"][0]["ap"] > 0.15 and result["gain_over_bl"][0]["msle"] > 0.05
    assert 0.88 < result["calibration"][0]["interval_coverage"] < 0.96


def test_the_commands(table, tmp_path):
    predictor, scores = tmp_path / "predictor.h5", tmp_path / "scores.csv"
    cli_json("virality", "fit", table, *OPTIONS, "-o", predictor)
    assert cli_json("info", predictor)["parameters"]["window"] == "1h"
    (tmp_path / "new.csv").write_text("cascade,node,time\n007,n1,0\n007,who,9\nlate,n90,4000\n")
    words = "virality", "predict", predictor, tmp_path / "new.csv", "--time-unit", "s"
    assert "1 of 2 cascades are younger than the window" in run_cli(*words, "-o", scores).stderr
    rows = list(csv.DictReader(scores.read_text().splitlines()))
    assert list(rows[0])[:2] == ["cascade", "size"]
    assert [(row["cascade"], row["young"]) for row in rows] == [("007", "false"), ("late", "true")]

    outputs = {"-o": "f1.csv", "--predictions": "test.csv"}
    outputs |= {"--figure": "f1.png", "--divergence-figure": "divergence.svg"}
    words = "virality", "evaluate", table, *OPTIONS, "--window", "30m"
    report = cli_json(*words, *(word for pair in outputs.items() for word in pair), cwd=tmp_path)
    assert len(report["by_percentile"]) == 2 * 4 * 10
    assert all((tmp_path / name).stat().st_size > 1000 for name in outputs.values())
    assert "also an input" in cli_error(*words, "--predictions", table)
    assert ".png" in cli_error(*words, "--figure", tmp_path / "f1.txt")


@pytest.mark.mpi
def test_ranks_and_threads_give_the_same_file(table, tmp_path):
    for name, ranks, threads in ("a", 1, 2), ("b", 3, 1):
        words = "virality", "fit", table, *OPTIONS, "--threads", threads, "-o", tmp_path / name
        cli_json(*words, ranks=ranks, cwd=tmp_path)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.mpi
def test_an_error_on_the_root_stops_every_rank(table):
    words = "virality", "evaluate", table, *OPTIONS, "--horizon", "99d"
    assert "shorten --horizon" in cli_error(*words, ranks=2)
