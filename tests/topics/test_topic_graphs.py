import csv
import math

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from support import cli_error, cli_json, public_data

from hpcdiff.errors import HpcdiffError
from hpcdiff.simulation.engine import simulate, sweep
from hpcdiff.topics.analysis import analyse_topics
from hpcdiff.topics.figures import plot_topics

SMALL = {"graph": "watts-strogatz:200,6,0.2", "duration": 40, "global_weight": 0.05}
FOLLOWS = {"follower": ["b", "c"], "followee": ["a", "b"]}


def columns(rows):
    return dict(zip(("user", "topic", "time"), zip(*rows, strict=True), strict=True))


def cluster_sizes(network):
    return sorted(map(len, nx.weakly_connected_components(network)), reverse=True)


def conductance(follows, users):
    arcs = list(follows.out_edges(users))
    return np.mean([v not in users for _, v in arcs]) if arcs else math.nan


def by_definition(follows, posts, next_bin_only):
    """One topic's series and its row of the topics table; `posts` are (user, bin) pairs."""
    series = []
    for now in sorted({time for _, time in posts}):
        users = {user for user, time in posts if time == now}
        so_far = {(user, time) for user, time in posts if time <= now}
        cumulative = nx.DiGraph()
        cumulative.add_nodes_from(user for user, _ in so_far)
        cumulative.add_edges_from(
            (u, v)
            for u, later in so_far
            for v, time in so_far
            if follows.has_edge(u, v) and (later == time + 1 if next_bin_only else later > time)
        )
        sizes, grown = cluster_sizes(follows.subgraph(users)), cluster_sizes(cumulative)
        top = [*sizes, 0, 0][:3]
        tweets = sum(time == now for _, time in posts)
        row = [now, tweets, len(users), len(sizes), *top, top[0] / (top[1] or 1)]
        row += [conductance(follows, users), len(cumulative), len(grown), grown[0]]
        series.append([*row, grown[0] / len(cumulative), conductance(follows, set(cumulative))])
    lifetime, peak = follows.subgraph(cumulative), max(series, key=lambda row: row[2])
    sizes = cluster_sizes(lifetime)
    topic = [series[0][0], peak[0], len(posts), peak[2], len(lifetime), now - series[0][0] + 1]
    topic += [peak[4] / peak[2], series[-1][-2], lifetime.size(), len(sizes), *[*sizes, 0][:2]]
    return series, [*topic, series[-1][-1]]


def assert_as_defined(analysis, follows, rows, next_bin_only=False, arcs_per_edge=1):
    assert sorted(map(str, analysis.topics["topic"])) == sorted({str(row[1]) for row in rows})
    for place, name in enumerate(analysis.topics["topic"]):
        posts = [(user, math.floor(time)) for user, topic, time in rows if str(topic) == str(name)]
        series, topic = by_definition(follows, posts, next_bin_only)
        topic[8] /= arcs_per_edge
        ours = [
            analysis.topics[key][place] for key in analysis.topics if key not in ("topic", "birth")
        ]
        np.testing.assert_allclose(np.array(ours, float), topic)
        np.testing.assert_allclose(np.array(list(analysis.series_at(place).values())[1:]).T, series)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=30),
    st.lists(
        st.tuples(st.integers(0, 11), st.sampled_from("abc"), st.integers(-4, 9)), max_size=50
    ),
    st.booleans(),
    st.booleans(),
)
def test_every_measure_matches_its_definition(edges, posts, directed, next_bin_only):
    rows = [(user, topic, time / 2) for user, topic, time in [(0, "a", 0), *posts]]
    network = (nx.DiGraph if directed else nx.Graph)([(0, 1), *(e for e in edges if e[0] != e[1])])
    analysis = analyse_topics(columns(rows), network, next_bin_only=next_bin_only)
    follows = network.to_directed()
    follows.add_nodes_from(range(12))
    assert_as_defined(analysis, follows, rows, next_bin_only, 1 if directed else 2)


def test_large_cells_match_their_definition():
    follows, rng = nx.gnm_random_graph(300, 2500, seed=1, directed=True), np.random.default_rng(0)
    follows.add_edges_from((0, other) for other in range(1, 300))
    rows = list(
        zip(rng.integers(300, size=500).tolist(), "a" * 500, rng.random(500) ** 3 * 3, strict=True)
    )
    assert_as_defined(analyse_topics(columns(rows), follows), follows, rows)


@pytest.mark.parametrize("next_bin_only", [False, True])
def test_a_hub_in_small_topics_matches_the_definition(next_bin_only):
    follows, rng = nx.gnm_random_graph(900, 4000, seed=1, directed=True), np.random.default_rng(0)
    follows.add_edges_from((0, other) for other in range(1, 900, 2))
    rows = [
        (user, topic, rng.integers(4))
        for topic in range(30)
        for user in (0, 0, *rng.integers(900, size=8).tolist())
    ]
    analysis = analyse_topics(columns(rows), follows, next_bin_only=next_bin_only)
    assert_as_defined(analysis, follows, rows, next_bin_only)


@pytest.mark.parametrize("length", [1, 2, 7, 19])
def test_an_arc_of_a_ring_has_conductance_one_over_its_length(length):
    analysis = analyse_topics(columns([(user, "t", 0) for user in range(length)]), graph="ring:20")
    assert analysis.topics["conductance"] == pytest.approx([1 / length])


def test_a_time_on_the_edge_of_a_decimal_bin_starts_that_bin():
    analysis = analyse_topics(
        columns([("a", "t", k / 10) for k in range(-30, 30)]), FOLLOWS, bin=0.1
    )
    assert analysis.series["tweets"].tolist() == [1] * 60


def test_follows_and_graphs_run_opposite_ways():
    posts = columns([("a", "t", 0), ("b", "t", 1), ("c", "t", 2)])
    news = [("a", "b"), ("b", "c")]
    assert analyse_topics(posts, FOLLOWS).topics["giant_share"] == [1]
    assert analyse_topics(posts, graph=news, directed=True).topics["giant_share"] == [1]
    assert analyse_topics(posts, news).topics["giant_share"] == [1 / 3]


def test_recorded_repeated_and_exported_tweets_give_one_analysis(tmp_path):
    given = {"runs": 3, "seed": 5, "warm_up": 0, "cool_down": 0, **SMALL}
    grid = {"local_decay": [20, 3]}
    recorded = sweep("topics", grid, record=["tweets"], **given)
    sweep("topics", grid, output=tmp_path / "run.h5", **given).__exit__()
    tweets = (
        pd.DataFrame(recorded.table("tweets", 1)).query("run == 2").sample(frac=1, random_state=0)
    )
    first, *others = (
        analyse_topics(recorded, point=1, run=2),
        analyse_topics(tmp_path / "run.h5", point=1, run=2),
        analyse_topics(tweets, graph=SMALL["graph"], graph_seed=5),
    )
    assert first.series["tweets"].sum() == len(tweets)
    for other in others:
        for name in list(first.series)[1:]:
            np.testing.assert_array_equal(first.series[name], other.series[name])


def test_a_run_that_cannot_be_repeated_is_refused(tmp_path):
    simulate("topics", output=tmp_path / "run.h5", **SMALL).__exit__()
    with h5py.File(tmp_path / "run.h5", "r+") as file:
        file["tables/topics/tweets"][0] += 1
    with pytest.raises(HpcdiffError, match="--record tweets"):
        analyse_topics(tmp_path / "run.h5")


def test_dates_fall_in_utc_days_and_nothing_is_dropped_silently():
    rows = [
        ("a", "007", "2020-01-01T23:30:00-02:00"),
        ("b", "007", "2020-01-04T00:00:00Z"),
        ("nobody", "7", "2020-01-01T10:00:00Z"),
        ("c", "", "2020-01-01T10:00:00Z"),
    ]
    analysis = analyse_topics(columns(rows), FOLLOWS)
    assert analysis.topics["topic"].tolist() == ["7", "007"]
    assert analysis.topics["lifetime"].tolist() == [1, 3]
    assert analysis.topics["first_time"][1] == np.datetime64("2020-01-02")
    assert (
        analysis.counts["tweets_without_topic"] == analysis.counts["users_absent_from_graph"] == 1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--follows"),
        ({"follows": FOLLOWS, "graph": "ring:5"}, "either"),
        ({"follows": FOLLOWS, "bin": "1h"}, "--time-unit"),
        ({"follows": FOLLOWS, "bin": 0}, "longer than 0"),
        ({"follows": FOLLOWS, "bin": 1e-20}, "too narrow"),
        ({"follows": FOLLOWS, "run": 1}, "simulation"),
        ({"follows": FOLLOWS, "bins": 1}, "did you mean bin"),
        ({"graph": "ring:5"}, "no user who posts is in the graph"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(HpcdiffError, match=message):
        analyse_topics(columns([("a", "t", 5)]), **options)


def test_other_results_are_refused():
    with pytest.raises(HpcdiffError, match="results of rumour"):
        analyse_topics(simulate("rumour", "ring:5", runs=1))
    with pytest.raises(HpcdiffError, match="hold their own graph"):
        analyse_topics(simulate("topics", **SMALL), FOLLOWS)


def test_the_command_writes_tables_and_every_figure(tmp_path):
    with simulate("topics", output=tmp_path / "run.h5", **SMALL) as results:
        peaks = results.table("topics")["peak"].tolist()
    given = "-o", "topics.csv", "--series", "series.parquet", "--figures", "new/figures"
    report = cli_json("topics", "analyse", "run.h5", *given, cwd=tmp_path)
    with (tmp_path / "topics.csv").open() as file:
        assert [int(row["peak"]) for row in csv.DictReader(file)] == peaks
    assert pd.read_parquet(tmp_path / "series.parquet")["users"].max() == max(peaks)
    assert report["highest_peaks"][0]["peak"] == max(peaks)
    assert len(report["figures"]) == len(list(tmp_path.glob("new/figures/*.png"))) == 8
    assert "also an input" in cli_error(
        "topics", "analyse", "topics.csv", "--series", "topics.csv", cwd=tmp_path
    )


def test_one_dated_post_with_an_awkward_topic_can_be_drawn(tmp_path):
    analysis = analyse_topics(columns([("a", r"$\x$", "2020-01-01")]), FOLLOWS)
    for name in "overview", "giant-share":
        plot_topics(analysis, tmp_path / "one.svg", name)
        assert r"$\x$" in (tmp_path / "one.svg").read_text()
    assert len(plot_topics(analysis).axes) == 3
    with pytest.raises(HpcdiffError, match="unknown topic 'y'"):
        plot_topics(analysis, tmp_path / "one.svg", "ratio", ["y"])


def test_pheme_agrees_with_networkx():
    folder = public_data("pheme")
    analysis = analyse_topics(folder / "posts.csv", folder / "follows.csv", bin="10m")
    posts, edges = (pd.read_csv(folder / name) for name in ("posts.csv", "follows.csv"))
    follows = nx.DiGraph([edge for edge in edges.itertuples(index=False) if edge[0] != edge[1]])
    follows.add_nodes_from(posts["user"])
    assert (len(analysis.topics["topic"]), analysis.topics["tweets"].sum()) == (282, 48_620)
    for row in analysis.ranking()[::30]:
        users = set(posts["user"][posts["topic"] == analysis.topics["topic"][row]])
        assert analysis.topics["lifetime_largest"][row] == cluster_sizes(follows.subgraph(users))[0]
        np.testing.assert_allclose(analysis.topics["conductance"][row], conductance(follows, users))
