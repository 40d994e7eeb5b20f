import math
from functools import cache

import numpy as np
import pytest
from hpcdiff._ext.topics import GROUP, Timeline
from scipy.integrate import quad
from support import ROOT, cli_json

from hpcdiff.errors import HpcdiffError
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.padding import padded_rows
from hpcdiff.graphs.sources import load_graph
from hpcdiff.simulation.engine import simulate, sweep
from hpcdiff.topics.analysis import analyse_topics
from hpcdiff.topics.model import PRESETS, TOPICS, topic_mean_field
from hpcdiff.topics.process import Topics

USERS = 2000
SMALL_WORLD = f"watts-strogatz:{USERS},20,0.1"


@cache
def preset_run(preset):
    return simulate("topics", SMALL_WORLD, preset=preset, record=["evolution"])


def measure(preset, name):
    return preset_run(preset).table()[name][0]


def brute_force_chances(graph, values, run, tweet):
    """Each topic's chance in one tweet, from every entry that its user could see."""
    now, reader = run.time[tweet], run.user[tweet]
    born = np.flatnonzero(run.birth <= now)
    seen = np.flatnonzero(np.isin(run.user[:tweet], graph.source()[graph.target == reader]))
    logs = np.append(
        math.log(values["global_weight"]) - values["global_decay"] * (now - run.birth[born]),
        math.log(values["local_weight"]) - values["local_decay"] * (now - run.time[seen]),
    )
    weights = np.bincount(np.append(born, run.topic[seen]), np.exp(logs - logs.max()))
    return weights / weights.sum()


@pytest.mark.parametrize(
    "given",
    [
        {"global_weight": 1, "global_decay": 0.3, "local_decay": 1, "local_weight": 2},
        {"global_weight": 20, "global_decay": 4, "local_decay": 0.2},
        {"global_weight": 0.01, "global_decay": 0.5, "local_decay": 40},  # The epoch moves often.
        {"global_weight": 1, "global_decay": 9000, "local_decay": 4000, "topic_rate": 4},  # Faint.
    ],
)
def test_the_sampler_matches_brute_force_weights(given):
    ends = np.random.default_rng(0).integers(14, size=(2, 45))
    hub = np.stack([np.arange(1, 14), np.zeros(13, int)])
    graph = Graph.from_edges(15, *np.hstack([ends, hub]), directed=True)
    values = TOPICS.completed({"graph": graph, "duration": 30, **given})
    rng, uniform = np.random.default_rng(1), []
    for number in range(12):
        run = Topics(graph, values).tweets(7, number)
        for tweet, topic in enumerate(run.topic):
            chances = brute_force_chances(graph, values, run, tweet)
            assert chances[topic] > 1e-9
            # A draw's place within its own distribution is uniform, however that is ordered.
            before = chances[:topic].sum(), chances[chances > chances[topic]].sum()
            uniform.append(np.add(before, rng.random() * chances[topic]))
    gaps = np.sort(uniform, axis=0) - np.linspace(0, 1, len(uniform))[:, None]
    assert np.abs(gaps).max() < 1.9 / math.sqrt(len(uniform))


def test_readers_of_one_list_draw_independently():
    """A single representative for each list would make them agree."""
    readers = 4000
    graph = Graph.from_edges(readers + 1, np.arange(1, readers + 1), [0] * readers, directed=True)
    birth = np.array([0, 1, np.inf])
    timeline = Timeline(*padded_rows(graph, GROUP), birth, np.array([-60.0, -30.0]), 1e-9, 1e-3)
    time = np.concatenate([np.linspace(0, 2, 10 * readers), np.full(readers // 4, 2.0)])
    user, entries = np.empty(len(time), np.int32), np.empty((len(time), 3), np.int32)
    timeline.run(3, time, 0, user, entries)
    late = np.arange(np.flatnonzero(user == 0)[-1] + 1, len(time))
    second_topic = np.mean(time[user == 0] >= 1)
    assert 0 < second_topic < 1 and len(late) > 500
    assert entries[late, 0].mean() == pytest.approx(second_topic, abs=2 / math.sqrt(len(late)))


@pytest.mark.parametrize(
    ("preset", "weight", "top", "median", "large", "lifetime"),
    [
        ("sub-viral", 22, (130, 190), (88, 103), (0, 0), (145, 160)),
        ("viral", 1.0001, (1280, 1370), (6, 12), (0.03, 0.065), (2, 3)),
        ("super-viral", 202, (1280, 1350), (720, 800), (0.99, 1), (3, 3)),
    ],
)
def test_presets_give_their_regimes(preset, weight, top, median, large, lifetime):
    assert measure(preset, "regime") == preset
    assert measure(preset, "mean_weight") == pytest.approx(weight, rel=0.1)
    ranges = {"top_peak": top, "median_peak": median, "large_share": large}
    for name, (low, high) in {**ranges, "median_lifetime": lifetime}.items():
        assert low <= measure(preset, name) <= high, name
    ratio = measure(preset, "peak_ratio")
    assert ratio > 30 if preset == "viral" else ratio < 2.5


def test_viral_tweets_rarely_take_a_global_topic():
    assert measure("viral", "global_share") == pytest.approx(0.0006, rel=0.25)


def test_a_topic_of_the_warm_up_that_holds_everyone_is_viral():
    results = simulate("topics", "watts-strogatz:500,20,0.1", global_weight=1e-6, duration=200)
    assert results["top_peak"][0] < 50 and results.table()["regime"][0] == "viral"


def test_a_topic_that_holds_every_tweet_reaches_the_bound_on_evolution():
    given = {"topic_rate": 1e-9, "duration": 50, "warm_up": 0, "record": ["evolution"]}
    users = simulate("topics", SMALL_WORLD, **given).table("evolution")["users"]
    assert users.mean() / USERS == pytest.approx(1 - math.exp(-1), abs=0.006)
    for preset in PRESETS:
        assert measure(preset, "top_peak") < 0.632 * USERS + 5 * math.sqrt(USERS * 0.632 * 0.368)


def test_the_tweet_count_is_poisson():
    tweets = simulate("topics", "ring:10", tweet_rate=2, duration=5, runs=1000)["tweets"]
    assert tweets.mean() == pytest.approx(100, abs=1.2)
    assert tweets.var() == pytest.approx(100, rel=0.17)


def test_a_topic_gets_its_share_of_tweets():
    given = {"preset": "super-viral", "topic_rate": 4, "tweet_rate": 3, "duration": 1000}
    results = simulate("topics", "ring:200", **given)
    mean = results.table("topics")["tweets"].sum() / results["topics_born"][0]
    assert mean == pytest.approx(200 * 3 / 4, rel=0.06)


@pytest.mark.parametrize("given", [{"preset": "sub-viral"}, {"preset": "viral", "topic_rate": 3}])
def test_the_mean_field_share_sums_to_one_over_the_topic_rate(given):
    edges = [0, 1, 10, 100, 1e4, 1e6]
    area = sum(quad(lambda t: topic_mean_field(t, **given), *edges[i : i + 2])[0] for i in range(5))
    assert area == pytest.approx(1 / given.get("topic_rate", 1), rel=1e-6)


def test_the_mean_field_holds_where_its_two_rates_meet():
    given = {"degree": 2, "global_weight": 1, "global_decay": 1, "local_decay": 2}
    assert topic_mean_field(3, **given) == pytest.approx(0.5 * (1 + 3) * math.exp(-3))
    assert topic_mean_field(-1, **given) == 0


def test_the_mean_field_fits_the_sub_viral_regime():
    topics, cells = (preset_run("sub-viral").table(name) for name in ("topics", "evolution"))
    age = cells["time"] + 0.5 - topics["birth"][cells["topic"] - topics["topic"][0]]
    for young in 5, 20, 50:
        tweets = cells["tweets"][(age >= young) & (age < young + 10)].sum()
        expected = quad(lambda t: topic_mean_field(t, preset="sub-viral"), young, young + 10)[0]
        assert tweets / len(topics["topic"]) / USERS == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("preset", "low", "high"), [("viral", 0.99, 1), ("sub-viral", 0, 0.5)])
def test_only_a_viral_topic_merges_into_one_cluster(preset, low, high):
    analysis = analyse_topics(preset_run(preset))
    assert low < analysis.topics["peak_cluster_share"][analysis.ranking()[0]] <= high


def test_runs_with_no_tweets_or_no_edges():
    silent = simulate("topics", "ring:5", tweet_rate=1e-9, duration=10, record=["evolution"])
    assert (silent["tweets"][0], silent.rows("topics"), silent["top_peak"][0]) == (0, 0, 0)
    with pytest.raises(HpcdiffError, match="no measured topic"):
        analyse_topics(silent)
    alone = simulate("topics", load_graph("erdos-renyi:20,0"), duration=50)
    assert alone["global_share"][0] == 1
    assert np.isnan(analyse_topics(alone).topics["conductance"]).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"duration": 1e9}, "shorter duration"),
        ({"duration": 100, "warm_up": 200}, "leave nothing"),
        ({"local_decay": 1e-9}, "local_decay must be at least"),
        ({"global_decay": 1e12}, "too brief"),
        ({"global_weight": 0}, "global_weight must be"),
        ({"preset": "virral"}, "sub-viral or viral"),
    ],
)
def test_impossible_values_are_refused(given, message):
    with pytest.raises(HpcdiffError, match=message):
        simulate("topics", "ring:100", **given)


def test_the_map_of_regimes(tmp_path):
    job = (ROOT / "jobs" / "topics.toml").read_text()
    (tmp_path / "small.toml").write_text(job.replace(":2000,", ":400,").replace("= 600", "= 200"))
    results = sweep(tmp_path / "small.toml")
    regime = results.table()["regime"].reshape(7, 9)
    assert (regime[0, -1], regime[4, 1], regime[-1, -1]) == ("sub-viral", "viral", "super-viral")
    results.plot(tmp_path / "map.svg")
    assert "top peak / median peak" in (tmp_path / "map.svg").read_text()


@pytest.mark.mpi
def test_results_do_not_depend_on_the_ranks(tmp_path):
    given = "simulate", "topics", "--graph", "ring:50,4", "--duration", 40, "--runs", 5
    for ranks in 1, 2:
        cli_json(*given, "--save-tweets", tmp_path / f"{ranks}.csv", ranks=ranks)
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()
    assert (tmp_path / "1.csv").read_text().count("\n4,") > 1500
