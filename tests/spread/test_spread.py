import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import dijkstra

from hpcdiff import HpcdiffError
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import load_graph
from hpcdiff.simulation.engine import run_prepared, simulate
from hpcdiff.spread.cascades import OUTPUTS, Spread


def chain(nodes):
    return Graph.from_edges(nodes, range(nodes - 1), range(1, nodes), directed=True)


def star(leaves):
    return Graph.from_edges(leaves + 1, [0] * leaves, range(1, leaves + 1), directed=True)


def reach(spread, runs):
    return run_prepared(spread, runs, record=["reach"]).totals["reach"] / runs


def infections(spread, runs=1):
    return run_prepared(spread, runs, record=["infections"]).tables["infections"]


def assert_shares(found, expected, runs):
    expected = np.asarray(expected)
    assert (abs(found - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / runs) + 1e-12).all()


@pytest.mark.parametrize("delay", [None, 1.0])
@pytest.mark.parametrize("p", [0, 0.05, 0.3, 0.999, 1])
def test_hop_j_of_a_chain_is_reached_with_chance_p_to_the_j(p, delay):
    spread = Spread(chain(5), p, starters=[0], delay=delay, exponential=True)
    assert_shares(reach(spread, 100_000), p ** np.arange(5), 100_000)


@pytest.mark.parametrize("p", [0.001, 0.06, 0.08, 0.5])
def test_a_hubs_arcs_are_independent(p):
    size = run_prepared(Spread(star(37), p, starters=[0]), 200_000).scalars["size"]
    shares = np.bincount(size - 1, minlength=38) / 200_000
    assert abs(shares - scipy.stats.binom.pmf(range(38), 37, p)).max() < 0.004
    assert size.mean() - 1 == pytest.approx(37 * p, abs=4 * np.sqrt(37 * p / 200_000))


def test_each_arc_keeps_its_own_chance_however_small():
    chances = np.r_[0, 1, 1e-4, 1 / 256, 0.5 / 256, 255.5 / 256, np.linspace(0.01, 0.99, 15)]
    assert_shares(reach(Spread(star(21), chances, starters=[0]), 300_000)[1:], chances, 300_000)


@pytest.mark.parametrize("model", ["ic", "asic"])
def test_reach_equals_the_sum_over_all_live_graphs(model):
    edges = [(0, 1), (0, 2), (1, 2), (2, 1), (1, 3), (2, 3), (3, 0), (3, 4)]
    chances, exact = np.linspace(0.2, 0.9, len(edges)), np.zeros(5)
    for live in itertools.product([False, True], repeat=len(edges)):
        network = nx.DiGraph([(0, 0), *itertools.compress(edges, live)])
        exact[list(nx.descendants(network, 0))] += np.where(live, chances, 1 - chances).prod()
    graph = [(*edge, chance) for edge, chance in zip(edges, chances, strict=True)]
    results = simulate(model, graph, directed=True, p="edge", start=0, runs=10**5, record="reach")
    assert_shares(results.table("reach")["probability"], [1, *exact[1:]], 10**5)


def test_weighted_cascade_divides_by_the_receivers_in_degree():
    graph = [(0, 1), (2, 1), (3, 1), (0, 4)]
    results = simulate("ic", graph, directed=True, p="weighted-cascade", start=0, record="reach")
    assert_shares(results.table("reach")["probability"], [1, 1 / 3, 0, 0, 1], 1000)


@pytest.mark.parametrize("delay", [None, 1.0])
@pytest.mark.parametrize("p", [0.04, 0.2])
def test_a_complete_graph_needs_no_stored_arcs(p, delay):
    graph = Graph.complete(40)
    spreads = (Spread(g, p, delay=delay, random_starters=2) for g in (graph, graph.stored()))
    np.testing.assert_equal(*(infections(spread, 50) for spread in spreads))


def test_the_giant_outbreak_solves_the_final_size_equation():
    share = simulate("ic", "complete:100000", p=2e-5, starters=30, runs=20)["share"]
    assert share.mean() == pytest.approx(0.79681, abs=0.002)


@given(st.integers(0, 10**6), st.sampled_from([1e-9, 1, 1e6]), st.sampled_from([0, -50, 1e3]))
def test_certain_arcs_give_shortest_paths(seed, scale, origin):
    rng, graph = np.random.default_rng(seed), load_graph("er:400,0.03", seed=seed)
    # Ties, and delays so far beyond the mean that they overshoot the queue's buckets.
    delay = scale * rng.choice([rng.integers(1, 4, graph.arcs), rng.pareto(1.1, graph.arcs)])
    times = origin + scale * rng.uniform(0, 3, 3)
    matrix = scipy.sparse.csr_array((delay, graph.target, graph.offset), (400, 400))
    exact = (dijkstra(matrix, indices=[0, 1, 2]) + times[:, None]).min(axis=0)
    found = infections(Spread(graph, 1, delay=delay, starters=[0, 1, 2], start_times=times), 2)
    for run in 0, 1:
        node, time = (found[name][found["run"] == run] for name in ("node", "time"))
        assert sorted(node) == np.flatnonzero(np.isfinite(exact)).tolist()
        assert (np.diff(time) >= 0).all()
        np.testing.assert_allclose(time, exact[node], rtol=1e-12, atol=1e-11)


def test_zero_delays_reach_everyone_at_once():
    found = infections(Spread(load_graph("ws:200,10,0.1"), 1, delay=0, starters=[0]))
    assert len(found["node"]) == 200
    assert not found["time"].any()


def test_steps_are_distances():
    graph = load_graph("ws:3000,4,0.05")
    matrix = scipy.sparse.csr_array((np.ones(graph.arcs), graph.target, graph.offset))
    distance = dijkstra(matrix, indices=5)
    found = infections(Spread(graph, 1, starters=[5], horizon=9))
    assert sorted(found["node"]) == np.flatnonzero(distance <= 9).tolist()
    np.testing.assert_equal(found["time"], distance[found["node"]])


def test_exponential_delays_have_their_distribution_tail_included():
    spread = Spread(star(2000), 1, delay=2.0, exponential=True, starters=[0])
    found = infections(spread, 200)
    delays = found["time"][found["parent"] == 0] / 2
    assert scipy.stats.kstest(delays, "expon").pvalue > 0.001
    assert_shares(np.array([(delays > t).mean() for t in (5, 8)]), np.exp([-5, -8]), len(delays))


def test_a_horizon_cuts_an_erlang_chain():
    spread = Spread(chain(5), 0.9, delay=0.5, exponential=True, horizon=1, starters=[0])
    hops = np.arange(1, 5)
    assert_shares(reach(spread, 50_000)[1:], 0.9**hops * scipy.stats.gamma.cdf(2, hops), 50_000)


@pytest.mark.parametrize(("start", "size"), [(0, 3), (3.9, 2), (4, 1), (8, 3), (-8, 3), (-1, 1)])
def test_the_senders_time_chooses_the_slot(start, size):
    chances = np.array([np.ones(5), np.zeros(5)])
    spread = Spread(chain(6), chances, slot_length=4, delay=2, starters=[0], start_times=[start])
    assert len(infections(spread)["node"]) == size


@pytest.mark.parametrize("delay", [None, 0.7])
@pytest.mark.parametrize("p", [0.05, 0.3])
def test_outputs_agree_and_do_not_depend_on_batches(p, delay):
    graph, width = load_graph("ba:300,3"), 2
    spread = Spread(graph, p, delay=delay, exponential=True, random_starters=2, bin_width=width)
    whole = run_prepared(spread, 60, record=OUTPUTS)
    np.testing.assert_equal(run_prepared(spread, 60).scalars, whole.scalars)
    np.testing.assert_equal(
        spread(5, 17, 1, ()).scalars["duration"], spread(5, 0, 20, ()).scalars["duration"][17]
    )
    events = list(zip(*whole.tables["infections"].values(), strict=True))
    when = {(run, node): time for run, node, time, _ in events}
    assert len(when) == len(events) == whole.scalars["size"].sum()
    for run, node, time, parent in events:
        if parent >= 0:
            assert when[run, parent] < time
            assert node in graph.target[graph.offset[parent] : graph.offset[parent + 1]]
    new = np.zeros((60, whole.totals["curve"].shape[1]), int)
    np.add.at(new, tuple(zip(*((r, int(t // width)) for r, _, t, _ in events), strict=True)), 1)
    np.testing.assert_equal(whole.totals["curve"], [new.sum(axis=0), (new**2).sum(axis=0)])
    run, place = np.nonzero(new)
    expected = [run, place * width, new[run, place], new.cumsum(axis=1)[run, place]]
    np.testing.assert_equal(list(whole.tables["run_curves"].values()), expected)


def test_runs_that_never_start_have_empty_curves():
    spread = Spread(chain(3), 1, delay=1, horizon=1, starters=[0], start_times=[2])
    batch = run_prepared(spread, 10, record=OUTPUTS)
    assert not batch.scalars["size"].any()
    assert batch.totals["curve"].size == batch.tables["run_curves"]["run"].size == 0


@pytest.mark.parametrize("model", ["ic", "asic"])
def test_starters(model):
    def started(**choice):
        graph = [(0, 1), (1, 2), (1, 3), (3, 4)]
        results = simulate(model, graph, p=0, runs=20_000, record="reach", **choice)
        return results.table("reach")["probability"]

    assert_shares(started(starters=2), [0.4] * 5, 20_000)
    assert started(starters=2, start_by="degree").tolist() == [0, 1, 0, 1, 0]
    assert started(start=[4, "0", 4]).tolist() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"p": 1.5}, "at most 1"),
        ({"p": float("nan")}, "p must be"),
        ({}, "needs p"),
        ({"p": 0.1, "horizen": 3}, "did you mean horizon"),
        ({"p": 0.1, "start": "07"}, "unknown start node '07'"),
        ({"p": 0.1, "start": "1", "starters": 2}, "leave out"),
        ({"p": 0.1, "starters": 11}, "11 of 10"),
        ({"p": "edge"}, "no weight"),
        ({"p": 0.1, "runs": 0}, "runs must be"),
        ({"p": 0.1, "runs": 10**12}, "GiB"),
        ({"p": 0.1, "record": ["curves"]}, "did you mean"),
    ],
)
def test_impossible_parameters_are_refused(given, cause):
    with pytest.raises(HpcdiffError, match=cause):
        simulate("ic", "ring:10", **given)


def test_sizes_match_cynetdiff():
    utils = pytest.importorskip("cynetdiff.utils")
    network = nx.barabasi_albert_graph(300, 3, seed=1).to_directed()
    peer, number = utils.networkx_to_ic_model(network, activation_prob=0.15, rng=0)
    peer.set_seeds([number[20]])
    sizes = []
    for _ in range(5000):
        peer.reset_model()
        peer.advance_until_completion()
        sizes.append(peer.get_num_activated_nodes())
    ours = simulate("ic", network, p=0.15, start=[20], runs=20_000)["size"]
    assert scipy.stats.ks_2samp(ours, sizes).pvalue > 0.001
