from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from gossip_reference import as_rpis, find_rpis
from support import public_data

from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip.analysis import _shuffled, analyse_gossip
from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.figures import plot_gossip
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.gossip.ordering import order_calls
from hpcdiff.parallel.world import World


@pytest.fixture(scope="module")
def calls():
    return generate_calls(calls=60_000, days=10, subscribers=20_000, tree_share=0.2, cells=20)


@pytest.fixture(scope="module")
def report(calls):
    return analyse_gossip(calls, gaps="5m,1h", utc_offset=-5)


def test_sizes_weekdays_and_gaps_agree_with_detection(calls, report):
    rpis = detect_gossip(calls).table().to_pylist()
    sizes = {row["size"]: row["rpis"] for row in report["sizes"] if row["rpis"]}
    assert sizes == Counter(rpi["subscribers"] for rpi in rpis)
    days = Counter(f"{datetime.fromtimestamp(r['start'] - 5 * 3600, UTC):%A}" for r in rpis)
    assert {r["weekday"]: round(r["mean_rpis"] * r["days"]) for r in report["weekdays"]} == days
    assert [row["days"] for row in report["weekdays"]] == [2, 2, 2, 1, 1, 1, 2]
    swept = {row["gap"]: row["rpis"] for row in report["gaps"]}
    assert swept == {gap: len(detect_gossip(calls, gap=gap)) for gap in (300, 1200, 3600)}


def test_hubs_are_the_top_twentieth_by_distinct_partners(calls, report):
    friends = defaultdict(set)
    for caller, callee in zip(*(column.tolist() for column in calls.timed()[:2]), strict=True):
        friends[caller].add(callee)
        friends[callee].add(caller)
    least = sorted(map(len, friends.values()), reverse=True)[-(-len(friends) // 20) - 1]
    hubs = {who for who, partners in friends.items() if len(partners) >= least}
    leaders = set(map(int, detect_gossip(calls).leaders()["leader"].to_pylist()))
    assert report["hubs"]["hubs_that_lead"] == len(hubs & leaders) / len(hubs)
    assert report["hubs"]["leaders_that_are_hubs"] == len(hubs & leaders) / len(leaders)


def test_the_control_permutes_the_starts_and_nothing_else(calls, report):
    real = order_calls(World(), calls.timed(), calls.codes).calls
    mixed, other = (_shuffled(World(), real, calls, 0, copy).calls for copy in (0, 1))

    def without_starts(some):
        durations = (some["end"] - some["start"]).round(3)
        return Counter(zip(some["caller"], some["callee"], durations, strict=True))

    assert np.array_equal(mixed["start"], real["start"])
    assert without_starts(mixed) == without_starts(real)
    assert (mixed["caller"] != other["caller"]).mean() > 0.99
    assert report["shuffled"]["most"] < report["rpis"] / 20


def test_shared_cells_by_hand():
    rows = [("a", other, place, "x", "x") for place, other in enumerate("bcdef")]
    rows += [
        ("a", "b", 90_000, "x", "y"),
        ("c", "a", 200_000, "z", "z"),
        ("d", "a", 300_000, "", ""),
    ]
    names = "caller", "callee", "start", "caller_cell", "callee_cell"
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    assert analyse_gossip(columns, time_unit="s", shuffles=0)["shared_cells"] == {
        **{"pairs": 3, "cells_on_rpi_days": 1, "cells_on_other_days": 1 / 3},
        **{"more": 2, "fewer": 0, "p_value": pytest.approx(0.25)},
    }


def test_the_cell_test_sees_a_planted_effect_and_no_other(calls, report):
    assert report["shared_cells"]["p_value"] < 1e-6
    # One cell for each subscriber and day, drawn at random, so busy days show no more of them.
    places = np.random.default_rng(0).integers(4, size=(calls.codes, 16), dtype=np.int32)
    day = (calls.columns["start"] // 86400).astype(int) % 16
    cells = {f"{end}_cell": places[calls.columns[end], day] for end in ("caller", "callee")}
    unrelated = replace(calls, columns={**calls.columns, **cells})
    test = analyse_gossip(unrelated, gaps=[], shuffles=0)["shared_cells"]
    assert test["pairs"] > 1000 and 0.01 < test["p_value"] < 0.99


def test_figures_are_drawn_even_with_no_rpis(tmp_path, report):
    lone = {"caller": ["a"], "callee": ["a"], "start": [0], "cell": ["x"]}
    for name, result in ("many", report), ("none", analyse_gossip(lone, time_unit="s")):
        plot_gossip(result, tmp_path / f"{name}.png")
        assert (tmp_path / f"{name}.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("name", "separator", "order", "counted"),
    [
        ("copenhagen/calls.csv", ",", [1, 2, 0, 3], {"missed_calls": 366, "rpis": 4}),
        ("collegemsg/CollegeMsg.txt", None, [0, 1, 2], {"duplicates": 37, "rpis": 1230}),
    ],
)
def test_public_records_agree_with_the_reference(name, separator, order, counted):
    table = np.loadtxt(public_data(name), int, delimiter=separator, skiprows=1)[:, order]
    found = detect_gossip(public_data(name), time_unit="s")
    assert as_rpis(found) == find_rpis([(*row, 0)[:4] for row in table.tolist()], 1200)
    assert found.summary().items() >= counted.items()


def test_a_figure_needs_no_path(report):
    assert plot_gossip(report).axes[1].get_title() == "Classes"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda calls: analyse_gossip(calls, shufles=1), "unknown option 'shufles'"),
        (lambda calls: analyse_gossip(calls, utc_offset=30), "utc_offset must be"),
        (lambda calls: detect_gossip(calls, duration_unit="year"), "duration_unit must be"),
        (lambda calls: detect_gossip(5), "int"),
        (lambda calls: detect_gossip(calls).save(5), "path must be"),
        (lambda calls: plot_gossip(detect_gossip(calls).report), "result must come from"),
        (lambda calls: generate_calls(fitted=5), "fitted must be a path"),
    ],
)
def test_wrong_arguments_are_named(calls, call, message):
    with pytest.raises(HpcdiffError, match=message):
        call(calls)
