import itertools

import networkx as nx
import numpy as np
import pytest
from exact_spread import Exact, agrees, small_graph
from hpcdiff._ext.trials import Dominators
from support import cli_error, cli_json

from hpcdiff import Graph, HpcdiffError, choose_blockers, load_graph, simulate
from hpcdiff.spread.arcs import independent_arcs


@pytest.mark.parametrize("seed", range(30))
def test_dominators_match_networkx(seed):
    network = nx.gnm_random_graph(60, 70 + 4 * seed, seed, directed=True)
    arcs, removed = independent_arcs(load_graph(network), 1.0), np.arange(60) == 5
    kernel = Dominators(arcs, np.array([0, 1], np.int32), 0, removed.astype(np.uint8))
    stored = kernel.sample(0, np.zeros(1, np.int64))[0]
    network.remove_node(5)
    network.add_edges_from([("top", 0), ("top", 1)])
    above = nx.immediate_dominators(network, "top")
    tree = nx.DiGraph((up, node) for node, up in above.items() if node != "top")
    expected = {v: len(nx.descendants(tree, v)) + (v > 1) for v in tree if v != "top"}
    assert (
        dict(zip((stored & 0xFFFFFFFF).tolist(), (stored >> 32).tolist(), strict=True)) == expected
    )


@pytest.mark.parametrize("model", ["ic", "lt"])
@pytest.mark.parametrize("seed", range(3))
def test_blockers_are_near_the_exact_best(model, seed):
    graph = small_graph(seed, nodes=9, arcs=12)
    exact, start = Exact(graph, model), np.argsort(-graph.out_degree())[:2]
    picks = choose_blockers(graph, 2, p="edge", model=model, start=start, runs=20000)
    before, after = exact.spread(start), exact.spread(start, picks)
    others = itertools.combinations(np.setdiff1d(range(9), start), 2)
    assert before - after >= 0.95 * (before - min(exact.spread(start, each) for each in others))
    assert agrees(picks.report["spread_before"], before)
    assert agrees(picks.report["spread_after"], after)
    assert agrees(picks.report["saved"], before - after)
    first = before - exact.spread(start, picks.node[:1])
    assert picks.table["gain"][0] == pytest.approx(first, rel=0.05)


def test_random_starters_agree_with_enumeration_and_with_simulate():
    graph = small_graph(4, nodes=8, arcs=11)
    exact, picks = Exact(graph), choose_blockers(graph, 2, p="edge", starters=2, runs=30000)
    after = np.mean([exact.spread(each, picks) for each in itertools.combinations(range(8), 2)])
    assert agrees(picks.report["spread_after"], after)
    runs = simulate("ic", graph, p="edge", starters=2, remove=picks, runs=30000)
    assert runs["size"].mean() == pytest.approx(after, rel=0.01)


def test_all_the_ways_out_are_closed_where_no_single_removal_pays():
    clique = list(itertools.permutations(range(1, 30), 2))
    arcs = [(0, 1), (0, 2), (0, 3), *clique, (10, 30), (11, 31), (12, 32)]
    graph = Graph.from_edges(33, *np.array(arcs).T, directed=True)
    picks = choose_blockers(graph, 3, p=1, start=[0], samples=2, runs=2)
    assert sorted(picks) == ["1", "2", "3"] and list(picks.table["saved"]) == [1, 2, 32]


def test_candidates_and_the_figure():
    picks = choose_blockers("ring:20", 2, p=1, start=[0], candidates=[0, 3, 4, 15], runs=2)
    assert sorted(picks) == ["15", "3"] and picks.report["spread_after"]["mean"] == 7
    assert list(picks.plot().axes[0].lines[0].get_ydata()) == [0, 1, 13]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 10}, "only 9 candidates"),
        ({"start": ["x"]}, "unknown start node 'x'"),
        ({"starters": 2}, "leave out starters"),
        ({"model": "lt", "p": 0.7}, "sum to 1.4"),
        ({"graph": "ring:100000", "p": 1, "samples": 10**8}, "lower --samples"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HpcdiffError, match=message):
        choose_blockers(**{"graph": "ring:10", "k": 2, "p": 0.1, "start": [0], **options})


@pytest.mark.mpi
def test_ranks_and_threads_do_not_change_the_blockers(tmp_path):
    graph = "--graph", "barabasi-albert:500,3", "--p", 0.1
    command = "block", *graph, "--start", "40,41", "-k", 5, "--runs", 2000, "-o"
    cli_json(*command, "a.csv", "--threads", 2, cwd=tmp_path)
    cli_json(*command, "b.csv", ranks=3, cwd=tmp_path)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert "unknown start node" in cli_error("block", *graph, "--start", "x", "-k", 1, ranks=2)
