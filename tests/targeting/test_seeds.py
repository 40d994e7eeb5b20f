import itertools

import numpy as np
import pandas as pd
import pytest
from exact_spread import Exact, agrees, small_graph
from support import cli_error, cli_json, public_data

from hpcdiff import Graph, HpcdiffError, choose_seeds, load_graph, memory, simulate
from hpcdiff.parallel.world import World
from hpcdiff.parameters import completed
from hpcdiff.targeting import cover
from hpcdiff.targeting.process import load_process
from hpcdiff.targeting.reverse_sets import Collection, Sampler
from hpcdiff.targeting.settings import SEEDS

MODELS = [
    {"p": "edge"},
    {"p": "weighted-cascade"},
    {"p": 0.05},
    {"p": 0.6, "horizon": 1},
    {"model": "lt", "p": "edge"},
    {"model": "lt", "p": "weighted-cascade", "horizon": 2},
    {"model": "lt", "p": 0.2},
    {"model": "asic", "p": "edge", "delay": "edge", "delays": "fixed", "horizon": 3},
    {"model": "asic", "p": "weighted-cascade", "delay": 2, "delays": "fixed", "horizon": 4},
]


def drawn_sets(graph, batches, **options):
    process = load_process(completed(SEEDS, {"graph": graph, **options}), World())
    sets = Collection(Sampler(process, None, World(), 1), 7, [])
    sets.grow(63 * batches)
    return sets


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_node_is_in_sets_as_often_as_its_exact_spread_says(model):
    graph = small_graph(1, nodes=7)
    sets, exact = drawn_sets(graph, 2048, **model), Exact(graph, **model)
    count = sum(np.bincount(members & 0xFFFFFFFF, minlength=7) for members, _ in sets.chunks)
    expected = np.array([exact.spread([node]) for node in range(7)]) / 7 * len(sets)
    assert np.all(np.abs(count - expected) < 4 * np.sqrt(expected))


@pytest.mark.parametrize("number", range(len(MODELS)))
def test_seeds_are_near_the_exact_best_and_their_spread_is_exact(number):
    graph, model = small_graph(number), MODELS[number]
    exact, picks = Exact(graph, **model), choose_seeds(graph, 3, runs=20000, **model)
    best, certified = exact.best(itertools.combinations(range(12), 3)), picks.report["certified"]
    assert exact.spread(picks) >= 0.9 * best  # Exact greedy gets 0.91 in one case.
    assert certified["spread_at_least"] <= exact.spread(picks) <= best + 1e-9
    assert best <= certified["best_at_most"] and certified["ratio"] >= 1 - 1 / np.e - 0.02
    assert agrees(picks.report["spread"], exact.spread(picks))
    prefixes = [exact.spread(picks.node[: k + 1]) for k in range(3)]
    assert picks.table["spread"] == pytest.approx(prefixes, rel=0.02)


def test_the_bound_holds_as_often_as_it_states():
    graph = small_graph(20)
    exact = Exact(graph)
    best, wrong, spreads = exact.best(itertools.combinations(range(12), 2)), 0, {}
    for seed in range(200):
        picks = choose_seeds(graph, 2, p="edge", epsilon=0.3, runs=2, seed=seed)
        if (key := frozenset(picks)) not in spreads:
            spreads[key] = exact.spread(picks)
        bound = picks.report["certified"]
        wrong += spreads[key] < bound["spread_at_least"] or best > bound["best_at_most"]
    assert wrong <= 200 * bound["risk"]


@pytest.mark.parametrize(
    "model",
    [
        {"model": "asic", "p": 0.3, "delay": 2, "horizon": 1.5},
        {"model": "ic", "p": 0.3},
        {"model": "lt"},
    ],
    ids=str,
)
def test_simulate_finds_the_reported_spread(model):
    picks = choose_seeds("barabasi-albert:2000,3", 10, runs=1500, **model)
    size = simulate(graph="barabasi-albert:2000,3", start=picks, runs=5000, **model)["size"].mean()
    assert agrees(picks.report["spread"], size)
    assert picks.report["certified"]["spread_at_least"] < size
    assert size < picks.report["certified"]["best_at_most"]


def test_a_shortlist_gives_the_picks_of_a_plain_greedy_cover():
    # Each clique fills a shortlist, whose counts all fall at the first pick.
    clique = np.array(list(itertools.combinations(range(500), 2)))
    ends = np.concatenate([clique + 500 * each for each in range(4)]).T
    graph = Graph.from_edges(2100, *ends, directed=False)
    sets = drawn_sets(graph, 8, p=0.01)
    market = cover.Market(np.ones(2100), 6, np.zeros(2100))
    found = cover.greedy_cover(sets, market)
    parts = []
    for members, bound in sets.chunks:
        parts.append(np.zeros((bound, 2100), bool))
        parts[-1][members >> 32, members & 0xFFFFFFFF] = True
    holds = np.concatenate(parts)
    for pick, gain in zip(found.picks, found.gains, strict=True):
        assert gain == holds[:, pick].sum() == holds.sum(axis=0).max()
        holds = holds[~holds[:, pick]]
    assert len(found.picks) == 6 and found.ceiling(market) >= sum(found.gains)


@pytest.mark.parametrize("seed", range(4))
def test_costs_candidates_and_an_audience(seed):
    graph, rng = small_graph(seed), np.random.default_rng(seed)
    cost, audience = rng.uniform(0.5, 3, 12), rng.uniform(0, 5, 12) * (rng.random(12) < 0.7)
    tables = {"costs": dict(enumerate(cost)), "audience": pd.Series(audience)}
    picks = choose_seeds(graph, p="edge", budget=4, candidates=range(9), runs=9999, **tables)
    exact, nodes = Exact(graph), picks.node.astype(int)
    choices = (each for k in range(1, 9) for each in itertools.combinations(range(9), k))
    best = exact.best((each for each in choices if cost[list(each)].sum() <= 4), audience)
    assert nodes.max() < 9 and picks.report["cost"] == pytest.approx(cost[nodes].sum())
    assert picks.report["cost"] <= 4
    assert agrees(picks.report["spread"], exact.spread(nodes, audience=audience))
    assert 0.8 * best <= exact.spread(nodes, audience=audience)
    assert best <= picks.report["certified"]["best_at_most"] + 1e-9


def test_one_dear_node_beats_a_bargain_that_leaves_too_little():
    star = Graph.from_edges(51, [0] * 49, range(1, 50), directed=True)
    picks = choose_seeds(star, p=1, costs={0: 100, 50: 0.5}, budget=100)
    assert list(picks) == ["0"] and picks.report["spread"]["mean"] == 50


def test_extremes():
    assert sorted(choose_seeds("ring:5", 5, p=1)) == list("01234")
    assert choose_seeds("complete:30", 3, p=0).report["spread"]["mean"] == 3
    assert len(choose_seeds(Graph.from_edges(3, [], [], directed=True), 2, model="lt")) == 2


def test_seeds_beat_degree_on_a_real_graph():
    graph = load_graph(public_data("facebook/facebook_combined.txt"))
    for p in "weighted-cascade", 0.1:
        report = choose_seeds(graph, 50, p=p, runs=100).report
        assert report["spread"]["low"] > 1.04 * report["baselines"][0]["high"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 11}, "only 10 candidates"),
        ({"k": 0}, "at least 1"),
        ({"k": None}, "either k, or costs"),
        ({"p": None}, "needs p"),
        ({"p": "edge"}, "have no weight"),
        ({"candidates": [1, 1]}, "only 1 candidates"),
        ({"candidates": [1, "x"]}, "unknown candidate 'x'"),
        ({"model": "lt", "p": 0.6}, "sum to 1.2"),
        ({"delay": 2}, "needs --model asic"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"epsilom": 0.1}, "did you mean epsilon"),
        ({"budget": 2}, "go together"),
        ({"k": None, "budget": 2, "costs": {1: 3}}, "buys no candidate"),
        ({"k": None, "budget": 2, "costs": {1: 0}}, "above 0"),
        ({"k": None, "budget": 2, "costs": {1: 1}, "candidates": [2]}, "'2' has no cost"),
        ({"audience": {1: -1}}, "not negative"),
        ({"audience": {1: 0}}, "all 0"),
        ({"audience": {"node": [1, 1], "weight": [1, 2]}}, "another weight"),
        ({"audience": {12: 1}}, "unknown node with a weight '12'"),
        ({"audience": {1: 1}, "candidates": [4, 5], "p": 0}, "next to none"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HpcdiffError, match=message):
        choose_seeds("ring:10", **{"k": 2, "p": 0.1, **options})


def test_sets_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2**28)
    with pytest.raises(HpcdiffError, match=r"reverse reachable sets needs .* raise --epsilon"):
        choose_seeds("ring:1000", 5, p=0.3, epsilon=1e-7)


def test_the_command_feeds_simulate_with_ids_as_they_came(tmp_path):
    (tmp_path / "g.csv").write_text(
        'source,target\n007,7\n007,a\n"x,y",b\n=1+1,c\n=1+1,d\n=1+1,e\n'
    )
    graph = "--graph", "g.csv", "--directed", "--p", 1
    report = cli_json("seeds", *graph, "-k", 3, "-o", "s.csv", "--figure", "s.png", cwd=tmp_path)
    assert report["select_seconds"] > 0 and (tmp_path / "s.png").stat().st_size
    assert list(pd.read_csv(tmp_path / "s.csv")["spread"]) == [4, 7, 9]
    runs = simulate("ic", tmp_path / "g.csv", directed=True, p=1, start_file=tmp_path / "s.csv")
    assert (runs["size"] == 9).all()
    assert "also an input" in cli_error("seeds", *graph, "-k", 1, "-o", "g.csv", cwd=tmp_path)


@pytest.mark.mpi
@pytest.mark.parametrize("p", ["weighted-cascade", 0.3])
def test_ranks_and_threads_do_not_change_the_seeds(p):
    command = "seeds", "--graph", "barabasi-albert:3000,3", "--p", p, "-k", 10
    alone, shared = cli_json(*command, "--threads", 2), cli_json(*command, ranks=3)
    for report in alone, shared:
        del report["select_seconds"], report["ranks"]
    assert alone == shared
