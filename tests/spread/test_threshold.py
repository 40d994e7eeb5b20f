"""The linear threshold model, and runs from which nodes are removed."""

import array

import numpy as np
import pytest

from hpcdiff import Graph, HpcdiffError, load_graph, simulate, sweep

STARTERS, RUNS = [0, 1, 2], 20000


@pytest.fixture(scope="module")
def graph():
    rng = np.random.default_rng(0)
    bare = Graph.from_edges(30, *rng.integers(0, 30, (2, 120)), directed=True)
    weight = rng.random(bare.arcs)
    weight *= (rng.uniform(0.6, 1, 30) / np.bincount(bare.target, weight, 30).clip(0.1))[
        bare.target
    ]
    return Graph.from_edges(
        30, bare.source(), bare.target, directed=True, values={"weight": weight}
    )


def test_live_arcs_agree_with_thresholds_for_each_node_and_step(graph):
    weight = np.zeros((30, 30))
    weight[graph.source(), graph.target] = graph.values("weight")
    threshold = np.random.default_rng(1).random((RUNS, 30))
    reached = np.tile(np.isin(range(30), STARTERS), (RUNS, 1))
    for horizon in range(1, 30):
        reached |= reached @ weight > threshold
        if horizon in (1, 3, 29):
            runs = simulate(
                "lt", graph, p="edge", start=STARTERS, horizon=horizon, runs=RUNS, record=["reach"]
            )
            table, chance = runs.table("reach"), np.zeros(30)
            chance[table["node"].astype(int)] = table["probability"]
            assert chance == pytest.approx(reached.mean(axis=0), abs=0.02)
            assert runs["size"].std() == pytest.approx(reached.sum(axis=1).std(), rel=0.03)


def test_sizes_match_cynetdiff(graph):
    models = pytest.importorskip("cynetdiff.models")
    rows = array.array("I", graph.offset[:-1].tolist()), array.array("I", graph.target.tolist())
    weights = array.array("f", graph.values("weight"))
    peer = models.LinearThresholdModel(*rows, influence=weights, rng=0)
    ours = simulate("lt", graph, p="edge", start=STARTERS, runs=RUNS)["size"]
    theirs = peer.compute_marginal_gains(STARTERS, [], RUNS)[0]
    assert abs(ours.mean() - theirs) < 4 * ours.std() * np.sqrt(2 / RUNS)


def test_whole_weights_always_pass_and_larger_sums_are_refused():
    chain = load_graph([(0, 1), (1, 2), (2, 3)], directed=True)
    assert (simulate("lt", chain, start=[0])["duration"] == 3).all()
    assert simulate("lt", "complete:3", horizon=1, runs=9999)["size"].mean() == pytest.approx(
        2, 0.02
    )
    with pytest.raises(HpcdiffError, match=r"into node '0' sum to 1\.2"):
        simulate("lt", "ring:5", p=0.6)


@pytest.mark.parametrize("model", ["ic", "asic", "lt", "rumour"])
def test_removed_nodes_cut_a_ring(model, tmp_path):
    (tmp_path / "gone.csv").write_text("node,gain\n2,9\n8,1\n")
    p = {"p": 1} if model in ("ic", "asic") else {}
    runs = simulate(model, "ring:10", start=[0], remove_file=tmp_path / "gone.csv", **p)
    assert runs["size"].max() == 3
    assert (runs["size"] == simulate(model, "ring:10", start=[0], remove=[8, 2], **p)["size"]).all()


def test_removal_leaves_the_other_chances_as_they_were():
    graph = load_graph([(0, 2), (1, 2)], directed=True)
    runs = simulate("ic", graph, p="weighted-cascade", start=[0], remove=[1], runs=RUNS)
    assert runs["size"].mean() == pytest.approx(1.5, abs=0.02)


def test_a_sweep_file_finds_its_starters_beside_it(tmp_path):
    (tmp_path / "seeds.txt").write_text("3\n5\n7\n")
    parameters = 'graph = "ring:10"\np = 0\nstart_file = "seeds.txt"'
    (tmp_path / "s.toml").write_text(f'model = "lt"\n[parameters]\n{parameters}')
    assert (sweep(tmp_path / "s.toml")["size"] == 3).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": [1], "remove": [1]}, "'1' cannot both"),
        ({"remove": [12]}, "unknown node to remove '12'"),
        ({"start": "seeds.csv"}, "use --start-file"),
        ({"start": [1], "start_file": {"node": [2]}}, "not both"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HpcdiffError, match=message):
        simulate("ic", "ring:10", p=0.5, **options)
