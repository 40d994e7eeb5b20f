import itertools

import numpy as np
import pytest
from gossip_reference import classify
from support import ROOT

from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip.day_fit import chance_of_run
from hpcdiff.gossip.day_model import DayModel, expected_runs
from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.dgx import DGX
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.gossip.tree_model import degree_group, tree_model
from hpcdiff.simulation.engine import simulate, sweep


def test_known_runs():
    assert expected_runs(6, 0.5)[4:].tolist() == [1 / 16, 1 / 32]


@pytest.mark.parametrize(("calls", "p"), [(1, 0.3), (2, 1.0), (7, 0.0), (9, 0.6)])
def test_runs_agree_with_every_pattern_of_links(calls, p):
    runs, longest = np.zeros((2, calls))
    for links in itertools.product("01", repeat=calls - 1):
        chance = p ** links.count("1") * (1 - p) ** links.count("0")
        lengths = [len(run) for run in "".join(links).split("0")]
        np.add.at(runs, lengths, chance)
        longest[max(lengths)] += chance
    assert expected_runs(calls, p) == pytest.approx(runs)
    assert np.arange(1, calls + 1) @ expected_runs(calls, p) == pytest.approx(calls)
    for length in range(1, calls + 2):
        found = chance_of_run(np.array([calls]), np.array([p]), length)
        assert found == pytest.approx(longest[length - 1 :].sum())


def test_simulated_days_match_the_theory():
    runs, shape = 300_000, {"calls_mu": 2.0, "gap_sigma_slope": 0.1}
    total = simulate("gossip-day", runs=runs, gap="10m", **shape).table("sizes")["total"][:40]
    expected = runs * DayModel(gap=600, **shape).expected_sizes()[:40]
    assert not total[:6].any()
    assert (np.abs(total - expected) <= 4.5 * np.sqrt(expected)).all()


def test_detection_finds_the_stars_of_simulated_days():
    results = simulate("gossip-day", runs=2000, record=["calls"])
    table = results.table("calls")
    calls = {"caller": table["run"], "callee": 2000 + np.arange(len(table["run"]))}
    found = detect_gossip(calls | {name: table[name] for name in ("start", "duration")}, gap=1200)
    assert set(found.table()["topology"].to_pylist()) == {"star"}
    led = np.array(found.table()["leader"].to_pylist(), int)
    assert np.array_equal(np.bincount(led, minlength=2000), results["rpis"])
    assert np.array_equal(results["rpis"], simulate("gossip-day", runs=2000)["rpis"])


@pytest.mark.parametrize("max_depth", [1, 2, 20])
def test_class_formulas_agree_with_every_small_tree(max_depth):
    model = tree_model({"child_mu": 0.2, "max_size": 8, "max_depth": max_depth})
    pmf = DGX(np.array(model.mu), np.array(model.sigma)).pmf(np.arange(1, 9))
    expected = np.zeros((len(TOPOLOGIES), 9))
    for size in range(5, 9):
        for parents in itertools.combinations_with_replacement(range(size - 1), size - 1):
            if any(parent > place for place, parent in enumerate(parents)):
                continue
            depth = [0]
            for parent in parents:
                depth.append(depth[parent] + 1)
            degree = parents.count(0)
            chance = DGX(model.root_mu, model.root_sigma).pmf(degree) * (max(depth) <= max_depth)
            for node in range(1, size):
                if depth[node] < max_depth:
                    chance *= pmf[
                        min(depth[node], 3) - 1, degree_group(degree), parents.count(node)
                    ]
            name = classify({0: None, **dict(enumerate(parents, start=1))})[0]
            expected[TOPOLOGIES.index(name), size] += chance
    assert model.class_chances() == pytest.approx(expected / expected.sum(), abs=1e-10)


def test_simulated_class_frequencies_match_the_formulas():
    runs, values = 300_000, {"child_mu": 0.0, "max_size": 30}
    table = simulate("gossip-tree", runs=runs, **values).table(codes=True)
    seen = np.zeros((len(TOPOLOGIES), 31))
    np.add.at(seen, (table["topology"], table["size"]), 1)
    expected = runs * tree_model(values).class_chances()
    assert (np.abs(seen - expected) <= 4.5 * np.sqrt(expected) + 2).all()


def test_recorded_trees_are_the_trees_of_the_runs():
    results = simulate("gossip-tree", runs=300, record=["trees"])
    table, runs = results.table("trees"), results.table()
    for run in range(300):
        parents = table["parent"][table["run"] == run].tolist()
        tree = {node: None if parent < 0 else parent for node, parent in enumerate(parents)}
        assert (len(tree), classify(tree)[0]) == (runs["size"][run], runs["topology"][run])


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        ("gossip-tree", {"root_mu": -30, "child_mu": -30}, "fewer than 1 tree"),
        ("gossip-tree", {"child_mu": 12, "child_sigma": 0.1}, "fewer than 1 tree"),
        ("gossip-tree", {"min_size": 9, "max_size": 8}, "above max_size"),
        ("gossip-day", {"max_calls": 4}, "too small"),
        ("gossip-day", {"gap": "0s"}, "gap must be"),
    ],
)
def test_impossible_values_are_refused(model, values, message):
    with pytest.raises(HpcdiffError, match=message):
        simulate(model, runs=10, **values)


@pytest.mark.parametrize(("name", "measure"), [("day", "rpis"), ("tree", "degree")])
def test_sweep_files_run_and_draw(tmp_path, name, measure):
    results = sweep(ROOT / "jobs" / f"gossip-{name}.toml", runs=2000)
    means = results.summary()[f"{measure}_mean"]
    assert means[-1] > 1.5 * means[0]
    results.plot(tmp_path / "figure.png")
    assert (tmp_path / "figure.png").stat().st_size > 10_000
