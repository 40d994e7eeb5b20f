import csv
import math
import random
from collections import defaultdict
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from support import ROOT, cli_error, cli_json

from hpcdiff.graphs.graph import Graph
from hpcdiff.simulation.engine import simulate, sweep
from hpcdiff.spread.rumour import MEETINGS, never_told_limit

THETA, THETA_BOTH = 0.20318787, 0.28466814
EXACT = {
    "talk": {3: Fraction(1, 4), 4: Fraction(14, 27), 5: Fraction(201, 256), 100: 20.24887},
    "daley-kendall": {3: Fraction(1, 3), 4: Fraction(2, 3), 5: Fraction(243, 245), 100: 20.83201},
    "both": {3: Fraction(1, 2), 4: Fraction(26, 27), 5: Fraction(363, 256), 100: 29.66373},
}
EXACT["maki-thompson"] = EXACT["talk"]


def final_distribution(nodes, variant):
    """The chance of each number never told on a complete graph, by dynamic programming."""
    chance, final = defaultdict(float, {(nodes - 1, 1): 1.0}), np.zeros(nodes)
    pair_weight = 0.5 if variant == "daley-kendall" else 1
    pair_loss = 2 if variant in ("daley-kendall", "both") else 1
    for s in range(nodes - 1, -1, -1):
        for i in range(nodes - s, 0, -1):
            moves = [(s, s - 1, i + 1), (nodes - s - i, s, i - 1)]
            moves.append(((i - 1) * pair_weight, s, i - pair_loss))
            for weight, *state in moves:
                chance[tuple(state)] += chance[s, i] * weight / sum(move[0] for move in moves)
        final[s] = chance[s, 0]
    return final


def literal_run(network, variant, starter, rng):
    """The rules as stated, idle draws and all: who heard, the peak, and the last change's step."""
    arcs = list(network.to_directed().edges)
    state, step, peak = dict.fromkeys(network, "S") | {starter: "I"}, 0, 1
    while any(state[u] == "I" for u, _ in arcs):
        (u, v), step = rng.choice(arcs), step + 1
        if state[u] != "I":
            continue
        if state[v] == "S":
            state[v] = "I"
        elif state[v] == "R" or variant == "maki-thompson":
            state[u] = "R"
        elif variant == "talk":
            state[v] = "R"
        elif variant == "both" or rng.random() < 0.5:
            state[u] = state[v] = "R"
        peak = max(peak, list(state.values()).count("I"))
    return [*(state[node] != "S" for node in network), peak, step]


@pytest.mark.parametrize("variant", MEETINGS)
@pytest.mark.parametrize("nodes", [3, 4, 5, 100])
def test_small_complete_graphs_have_the_exact_distribution(variant, nodes):
    exact, runs = final_distribution(nodes, variant), 40_000
    assert exact @ np.arange(nodes) == pytest.approx(float(EXACT[variant][nodes]), abs=1e-5)
    for graph in Graph.complete(nodes), Graph.complete(nodes).stored():
        never = nodes - simulate("rumour", graph, variant=variant, runs=runs)["size"]
        gap = np.cumsum(np.bincount(never, minlength=nodes) / runs - exact)
        assert np.abs(gap).max() < 2 / math.sqrt(runs)


@pytest.mark.parametrize(
    ("variant", "share", "variance", "peak"),
    [
        ("talk", THETA, 0.27274, 1 - math.log(2)),
        ("maki-thompson", THETA, 0.27274, 1 - math.log(2)),
        ("daley-kendall", THETA, 0.31067, 1 - math.log(2)),
        ("both", THETA_BOTH, 0.43, 2 * math.exp(-0.5) - 1),
    ],
)
def test_a_large_complete_graph_meets_the_mean_field(variant, share, variance, peak):
    results = simulate("rumour", "complete:10000", variant=variant, runs=4000)
    spread = results["size"] > 100  # A run in 10,000 dies at once.
    assert never_told_limit(variant) == pytest.approx(share, abs=1e-8)
    assert results["never_told"][spread].mean() == pytest.approx(share, abs=0.0005)
    assert 10_000 * results["never_told"][spread].var() == pytest.approx(variance, rel=0.1)
    assert results["peak"].mean() / 10_000 == pytest.approx(peak, abs=0.004)


@pytest.mark.parametrize("variant", ["talk", "both"])
def test_steps_follow_the_mean_field_path_and_clock(variant):
    nodes = 200_000
    steps = simulate("rumour", f"complete:{nodes}", variant=variant, runs=1, record="steps")
    steps = steps.table("steps")
    s, i = steps["susceptible"] / nodes, steps["infected"] / nodes
    path = 2 * (1 - s) + np.log(s) if variant == "talk" else s - 1 - 2 * s * np.log(s)
    assert np.abs(i - path).max() < 0.008
    # s' = -s i, with time in units of N draws.
    assert i[:-1] @ np.diff(steps["step"]) / nodes == pytest.approx(-math.log(s[-1]), rel=0.02)


def test_the_far_end_of_a_short_path_hears_half_the_time():
    results = simulate("rumour", [("a", "b"), ("b", "c")], start="a", runs=20_000, record="reach")
    assert results.table("reach")["probability"] == pytest.approx([1, 1, 0.5], abs=0.012)


def test_four_nodes_of_a_ring_hear():
    assert simulate("rumour", "ring:100", runs=20_000)["size"].mean() == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("variant", MEETINGS)
@pytest.mark.parametrize("directed", [False, True])
def test_irregular_graphs_match_the_literal_rules(variant, directed):
    network = nx.gnm_random_graph(8, 22 if directed else 11, seed=3, directed=directed)
    network.add_edges_from((1, leaf) for leaf in range(8, 14))
    rng, runs = random.Random(0), 1500
    literal = np.array([literal_run(network, variant, 0, rng) for _ in range(runs)], float)
    given = {"variant": variant, "start": 0}
    many = simulate("rumour", network, runs=20 * runs, record="reach", **given)
    steps = simulate("rumour", network, runs=runs, record="steps", **given).table("steps")
    last_step = steps["step"][np.flatnonzero(np.diff(steps["run"], append=runs))]
    ours = [*many.table("reach")["probability"], many["peak"].mean()]
    error = literal.std(axis=0) / math.sqrt(runs)
    assert (np.abs(ours - literal.mean(axis=0)[:-1]) <= 4 * error[:-1] + 1e-3).all()
    assert last_step.mean() == pytest.approx(literal[:, -1].mean(), abs=6 * error[-1])


def test_direction_is_kept():
    arcs = [("a", "b"), ("b", "c")]
    assert (simulate("rumour", arcs, directed=True, start="c", runs=20)["size"] == 1).all()
    assert simulate("rumour", arcs, directed=True, start="a", runs=20)["size"].max() == 3


def test_the_centre_of_a_star_has_many_slots():
    # The centre goes on until it meets a leaf that has heard, or one that has heard calls back.
    leaves, alive, expected = 400, 1.0, 1.0
    for told in range(leaves):
        alive *= (leaves - told) / (leaves + told)
        expected += alive
    sizes = simulate("rumour", nx.star_graph(leaves), start=0, runs=20_000, variant="both")["size"]
    assert sizes.mean() == pytest.approx(expected, rel=0.02)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(1, 12),
    st.none() | st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), max_size=30),
    st.sampled_from(list(MEETINGS)),
    st.integers(1, 3),
)
def test_steps_agree_with_the_runs(nodes, edges, variant, starters):
    graph = Graph.complete(nodes)
    if edges is not None:
        ends = np.array(edges, np.int64).reshape(-1, 2).T % nodes
        graph = Graph.from_edges(nodes, *ends, directed=False)
    given = {"variant": variant, "starters": min(starters, nodes), "runs": 30}
    results = simulate("rumour", graph, record=["steps", "reach"], **given)
    steps = results.table("steps")
    assert results["size"].tolist() == simulate("rumour", graph, **given)["size"].tolist()
    assert results.table("reach")["total"].sum() == results["size"].sum()
    for run, size in enumerate(results["size"]):
        step, s, i, r = (steps[name][steps["run"] == run] for name in list(steps)[1:])
        assert (s + i + r == nodes).all() and i.min() >= 0 and (np.diff(step) > 0).all()
        assert (nodes - s[-1], i.max()) == (size, results["peak"][run])
        if graph.out_degree().min() and variant in ("talk", "maki-thompson"):
            assert (i[-1], len(s) - 1) == (0, 2 * size - given["starters"])


def test_named_starters_always_hear_on_a_complete_graph():
    reach = simulate("rumour", "complete:5", start="3", runs=4000, record="reach").table("reach")
    others = 1 - float(EXACT["talk"][5]) / 4
    assert reach["probability"] == pytest.approx([others] * 3 + [1, others], abs=0.025)


@pytest.mark.mpi
def test_the_command_writes_the_same_runs_on_any_number_of_ranks(tmp_path):
    given = "simulate", "rumour", "--graph", "barabasi-albert:300,3", "--runs", 500
    for ranks in 1, 3:
        cli_json(*given, "-o", tmp_path / f"{ranks}.csv", ranks=ranks)
    text = (tmp_path / "1.csv").read_text()
    assert text == (tmp_path / "3.csv").read_text()
    sizes = [int(row["size"]) for row in csv.DictReader(text.splitlines())]
    assert text.startswith("run,size,")
    assert sizes == simulate("rumour", "barabasi-albert:300,3", runs=500)["size"].tolist()


def test_an_unknown_starter_is_refused():
    assert "'9'" in cli_error("simulate", "rumour", "--graph", "complete:5", "--start", 9)


def test_the_sweep_of_topologies_and_its_figures(tmp_path):
    results = sweep(ROOT / "jobs" / "rumour.toml", runs=8, record=["steps"])
    never = results.summary()["never_told_mean"]
    assert never[0] < 0.21 and never[2:].min() > 0.25 and never[-1] > 0.99
    results.plot(tmp_path / "topologies.svg")
    results.plot(tmp_path / "curves.svg", "curves")
    assert "large complete graph: 0.2032" in (tmp_path / "topologies.svg").read_text()
    assert "susceptible" in (tmp_path / "curves.svg").read_text()
