import itertools

import numpy as np
import pandas as pd
import pytest
from hpcdiff._ext.cpu import vector_paths
from support import cli_error, cli_json, public_data

import hpcdiff
from hpcdiff import Graph, HpcdiffError, infer_network
from hpcdiff.network.arcs import Arcs, keys
from hpcdiff.network.events import Timeline
from hpcdiff.network.targets import Crew, Targets
from hpcdiff.parallel.world import World


def weighted(graph, chance, delay):
    values = {"weight": chance, "delay": delay}
    return Graph(graph.nodes, graph.offset, graph.target, True, graph.ids, values)


def random_network(nodes, arcs, seed, low=0.1, high=0.6):
    random = np.random.default_rng(seed)
    graph = Graph.from_edges(nodes, *random.integers(nodes, size=(2, arcs)), directed=True)
    return weighted(graph, *random.uniform([[low], [0.5]], [[high], [3]], (2, graph.arcs)))


def cascades_on(graph, runs, **options):
    options |= {"p": "edge", "delay": "edge", "runs": runs, "record": ["cascades"]}
    table = hpcdiff.simulate("asic", graph, **options).table("cascades")
    return {name: table[name] for name in ("cascade", "node", "time")}


def by_arc(network):
    return pd.DataFrame(network.columns()).set_index(["source", "target"])


@pytest.fixture(scope="module")
def sbm(tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "data.h5"
    hpcdiff.generate_sbm(blocks=8, block_size=50, cascades=500, output=path)
    return path


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("horizon", [None, 6])
def test_probabilities_and_delays_converge(known, horizon):
    graph = random_network(20, 45, seed=1)
    ends = list(zip(graph.names(graph.source()), graph.names(graph.target), strict=True))
    errors = []
    for runs in 600, 30_000:
        data = cascades_on(graph, runs, horizon=horizon)
        found = by_arc(infer_network(data, graph=graph if known else None))
        true = found.reindex(ends).fillna({"probability": 0, "delay": 1})
        chance, delay = (
            true.probability - graph.values("weight"),
            true.delay / graph.values("delay"),
        )
        errors.append([np.abs(chance).mean(), np.abs(np.log(delay)).mean()])
    assert np.all(errors[1] < np.minimum([0.015, 0.06], np.array(errors[0]) / 2))
    assert set(found.index[: len(ends)]) == set(ends)
    assert found.probability[len(ends) :].sum() < 0.05


@pytest.mark.parametrize("path", vector_paths())
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_is_the_plain_one(seed, path, monkeypatch):
    """With tied times, and a source that is far more active than its targets."""
    monkeypatch.setenv("HPCDIFF_VECTOR_PATH", path)
    random = np.random.default_rng(seed)
    present = random.random((150, 5)) < [1, 0.5, 0.3, 0.2, 0.025]
    cascade, node = np.nonzero(present)
    events = {"cascade": cascade, "node": node, "time": random.integers(0, 9, len(node))}
    data = hpcdiff.read_cascades(events)
    nodes = len(data.nodes)
    timeline = Timeline(data, nodes, None)
    target, source = np.array(list(itertools.permutations(range(nodes), 2))).T
    arcs = Arcs.unknown(nodes, keys(source, target))
    arcs.belief["mean"] = chance = random.uniform(0.01, 0.9, len(arcs))
    rate, steady = random.uniform(1, 9, len(arcs)).astype(np.float32), 0.25
    weight = np.tile(np.float32([steady, 0, 0, 0, 0]), (nodes, 1))
    every = timeline.events(np.arange(timeline.cascades) < 9)[0]
    found = Targets(timeline, every, arcs, Crew(World(), 1)).likelihood(weight, arcs.belief, rate)

    plain = np.zeros(nodes)
    for c, v in itertools.product(range(timeline.cascades), range(nodes)):
        rows = timeline.cascade == c
        when = dict(zip(timeline.member[rows], timeline.time[rows], strict=True))
        until, hazard = when.get(v, timeline.end[c]), steady
        for arc in np.flatnonzero(target == v):
            if (gap := until - when.get(source[arc], np.inf)) > 0:
                late = chance[arc] * np.exp(-rate[arc] * gap)
                plain[v] += np.log(1 - chance[arc] + late)
                hazard += rate[arc] * late / (1 - chance[arc] + late)
        plain[v] += (np.log(hazard) if when.get(v, 0) > 0 else 0) - steady * until
    assert found == pytest.approx(plain, rel=0.01)


def test_a_block_model_is_recovered_far_better_than_by_counting(sbm):
    network = infer_network(sbm, truth=sbm)
    truth = network.report["truth"]
    assert truth["precision"] > max(0.7, 1.5 * truth["counting_precision"])
    assert np.all(np.diff(network.arcs["evidence"]) <= 0)
    held_out = network.report["held_out"]
    assert held_out["simulated_mean_size"] == pytest.approx(held_out["mean_size"], rel=0.25)
    assert len(network.plot().axes[0].lines) == 2


def test_shuffled_cascades_have_next_to_no_arcs(sbm):
    data = hpcdiff.read_cascades(sbm)
    cascade = np.arange(len(data.cascades)).repeat(np.diff(data.cascades.offset))
    node = np.random.default_rng(0).permutation(data.cascades.partner)
    assert infer_network({"cascade": cascade, "node": node, "time": data.time}).report["arcs"] < 20


def test_counting_is_scored_with_its_ties_shared():
    orders = ["abc", "abc", "ab", "cd", "db"]
    rows = [(c, node, t) for c, order in enumerate(orders) for t, node in enumerate(order)]
    data = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    report = infer_network(data, truth=[("a", "b"), ("b", "c")], directed=True).report
    assert report["truth"]["counting_precision"] == (1 + 0.5) / 2


def test_known_ties_are_all_listed_and_simultaneous_events_cause_nothing():
    events = {
        "cascade": np.arange(60).repeat(3),
        "node": ["007", "twin", "b"] * 60,
        "time": np.tile([0, 0, 1.0], 60) * np.random.default_rng(0).exponential(size=180),
    }
    ties = [("007", "twin"), ("007", "b"), ("007", "absent"), ("absent", "b")]
    found = by_arc(infer_network(events, graph=ties, directed=True)).probability
    assert set(found.index) == set(ties)
    assert found["007", "b"] > 0.9
    assert found["007", "absent"] < 0.02
    assert ("007", "twin") not in by_arc(infer_network(events)).index


def test_the_unit_of_time_changes_only_the_delays():
    data = cascades_on(random_network(20, 40, seed=2), 500)
    first = by_arc(infer_network(data, window=5))
    second = infer_network(data | {"time": data["time"] * 60}, window="5m", time_unit="s")
    assert second.report["events_after_window"] == np.count_nonzero(data["time"] > 5) > 0
    sure = first[first.evidence > 3]
    assert by_arc(second).delay[sure.index].values == pytest.approx(60 * sure.delay, rel=0.1)


@pytest.mark.mpi
def test_ranks_and_threads_give_the_same_table(sbm, tmp_path):
    tables = []
    for ranks, threads in (1, 1), (1, 2), (3, 1):
        path = tmp_path / f"{ranks}-{threads}.csv"
        report = cli_json("network", sbm, "-o", path, "--threads", threads, ranks=ranks)
        tables.append((path.read_bytes(), report["held_out"]))
    assert tables[0] == tables[1] == tables[2]


@pytest.mark.mpi
def test_idle_ranks_and_a_refusal_do_not_hang(tmp_path):
    events = tmp_path / "events.csv"
    events.write_text("cascade,node,time\n1,a,0\n1,b,1\n2,a,0\n2,b,2\n3,a,0\n3,b,1\n")
    output = tmp_path / "network.csv"
    assert cli_json("network", events, "-o", output, ranks=3)["nodes"] == 2
    assert "window" in cli_error("network", events, "-o", output, "--window", 0.5, ranks=2)


@pytest.mark.parametrize("name", ["network.csv", "network.tsv.gz", "network.parquet"])
def test_the_table_keeps_its_direction_unasked(name, tmp_path):
    network = infer_network(
        cascades_on(random_network(20, 40, seed=3), 500), output=tmp_path / name
    )
    for table in tmp_path / name, pd.DataFrame(network.columns()):
        graph = hpcdiff.load_graph(table)
        assert graph.directed
        assert graph.arcs == network.report["arcs"]
        assert np.sort(graph.values("delay")) == pytest.approx(np.sort(network.arcs["delay"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": [("x", "y")]}, "none of the data's"),
        ({"window": "2h"}, "--time-unit"),
        ({"holdout": 0}, "holdout must be"),
        ({"confidense": 0.5}, "did you mean confidence"),
        ({"output": "network.h5"}, "cannot write a table"),
        ({"window": 6}, "at least two cascades"),
    ],
)
def test_bad_input_is_named(options, message):
    events = {"cascade": [1, 1, 2, 2], "node": ["a", "b", "a", "c"], "time": [0, 5, 9, 19]}
    with pytest.raises(HpcdiffError, match=message):
        infer_network(events, **options)


def test_giant_cascades_are_not_quadratic():
    """All their pairs would be 10^10."""
    random, nodes = np.random.default_rng(0), 80_000
    events = {"cascade": np.arange(3).repeat(nodes), "node": np.tile(np.arange(nodes), 3)}
    report = infer_network(events | {"time": random.random(3 * nodes)}, span=16, rounds=2).report
    assert report["likely_arcs"] < nodes / 100


@pytest.mark.parametrize(("name", "floor"), [("netinf", 0.86), ("infopath", 0.96)])
def test_the_examples_of_snap(name, floor):
    folder = public_data(name)
    network = infer_network(folder / "example-cascades.txt", truth=folder / "example-network.txt")
    assert network.report["truth"]["precision"] >= floor


def test_seeds_from_cascades_alone_do_as_well_as_the_true_graphs():
    graph = random_network(300, 2400, seed=4, low=0, high=0.22)
    inferred = infer_network(cascades_on(graph, 6000)).graph

    def reach(network, seeds):
        runs = hpcdiff.simulate("ic", network, p="edge", start=seeds, runs=2000)
        return runs.table("runs")["size"].mean()

    found, best = (
        hpcdiff.choose_seeds(each, 5, p="edge", epsilon=0.05) for each in (inferred, graph)
    )
    assert reach(graph, found) > 0.9 * reach(graph, best)
    assert reach(inferred, found) == pytest.approx(reach(graph, found), rel=0.2)
