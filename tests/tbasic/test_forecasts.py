import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.special import logit

from hpcdiff import HpcdiffError
from hpcdiff.parameters import completed
from hpcdiff.simulation.engine import simulate, sweep
from hpcdiff.tbasic import diffusion
from hpcdiff.tbasic.attributes import DAY, HOUR, MONTH, History
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.diffusion import Outset, TopicSpread
from hpcdiff.tbasic.estimator import TBasic
from hpcdiff.tbasic.model import TERMS, Fitted
from hpcdiff.tbasic.settings import FIT
from hpcdiff.tbasic.topics import posted_topics


def model(weights, scale=10.0, **settings):
    settings = completed(FIT, {"horizon": "10d", "delays": "fixed"} | settings)
    estimator = TBasic()
    values = np.array([weights.get(term, 0.0) for term in TERMS])
    estimator.model_ = Fitted(values, np.zeros((14, 14)), scale, settings)
    return estimator


def world(posts, follows):
    """Posts are (user, hours, text); a first and a last one set the time that is covered."""
    posts = [("early", -2000, ""), *posts, ("late", 2000, "")]
    table = dict(zip(("user", "time", "text"), map(list, zip(*posts, strict=True)), strict=True))
    return read_corpus(table, follows, time_unit="h")


def test_an_activity_of_0_23_waits_7_7_hours():
    posts = [("a", 0, "x"), *(("b", -1 - hour, "") for hour in range(23))]
    fitted = model({"intercept": 50}, history="100h", bin="0.15h", horizon="9h")
    forecast = fitted.predict(world(posts, [("b", "a")]), keywords="x", runs=1)
    assert forecast.time[forecast.adopters > 0].tolist() == pytest.approx([0, 7.65])


def test_certain_diffusion_takes_shortest_paths(corpus):
    history, graph = History(corpus, posted_topics(corpus), MONTH), corpus.graph
    start = corpus.time[0] + 9.3 * DAY
    outset = Outset(start, np.array([7], np.int32), np.array([start]), start, np.array([start]))
    runner = TopicSpread(graph, history, 0, outset, model({"intercept": 50}).fitted())
    _, user, when = runner.adoptions(0, 0, 1)
    activity = history.profiles(graph.target, 0, start).activity
    hours = dijkstra(csr_array((10 * (1 - activity), graph.target, graph.offset)), indices=7)
    assert len(user) == np.isfinite(hours).sum() > 1000
    np.testing.assert_allclose(runner.elapsed(when) / HOUR, hours[user], atol=1e-9)


@pytest.mark.parametrize("delays", ["fixed", "exponential"])
def test_runs_on_growing_parts_are_those_on_the_whole_graph(corpus, delays, monkeypatch):
    history, start = History(corpus, posted_topics(corpus), MONTH), corpus.time[0] + 9.3 * DAY
    times = start + HOUR * np.arange(60) // 20
    outset = Outset(start, np.arange(60, dtype=np.int32)[::-1], times, times[-1], times)
    fitted = model({"intercept": -2.6, "H": 2, "I_sender": 1}, delays=delays).fitted()
    runs = []
    for share in 0, np.inf:
        monkeypatch.setattr(diffusion, "_SHARE_FOR_PARTS", share)
        runs.append(TopicSpread(corpus.graph, history, 0, outset, fitted).adoptions(5, 3, 20))
    assert len(runs[0][1]) > 2 * 20 * 60
    np.testing.assert_equal(*runs)


def test_hop_j_of_a_chain_is_reached_with_p_to_the_j():
    chain = world([("0", 3, "x")], [(str(hop + 1), str(hop)) for hop in range(5)])
    fitted = model({"intercept": logit(0.6)}, 10.01, bin="10h", horizon="70h")
    forecast = fitted.predict(chain, keywords="x", runs=20_000)
    np.testing.assert_allclose(forecast.adopters, [*0.6 ** np.arange(6), 0], atol=0.012)
    assert (forecast.low[1], forecast.high[1], forecast.high[6]) == (0, 1, 0)


@pytest.mark.parametrize(("hour", "reached"), [(1, 1), (5, 3), (7, 2), (9, 1), (29, 3)])
def test_chances_follow_the_time_of_day_along_a_path(hour, reached):
    """b listens from 4:00 to 8:00 and c from 12:00 to 16:00; each hop takes 10 hours."""
    posts = [("b", -24 + 6, ""), ("c", -24 + 13, "")]
    corpus = world(posts, [("b", "a"), ("c", "b")])
    fitted = model({"intercept": -50, "A_receiver": 100})
    forecast = fitted.predict(corpus, start=["a"], at=hour, runs=3)
    assert forecast.adopters.sum() == reached


def test_followers_who_were_seen_not_to_adopt_are_less_likely_to():
    star = world([("a", 0, "x")], [(f"f{k}", "a") for k in range(200)])
    half = {"intercept": 0}
    assert model(half).predict(star, keywords="x", runs=5).adopters.tolist() == [1] + [0] * 9
    forecast = model(half, 24, delays="exponential").predict(star, keywords="x", runs=2000)
    waiting = np.exp(-np.arange(1, 11))
    expected = 200 * 0.5 * -np.diff(waiting) / (0.5 + 0.5 * waiting[0])
    np.testing.assert_allclose(forecast.adopters, [1, *expected], atol=0.35)


def test_the_adjustment_scales_only_what_is_predicted(fitted, corpus, made):
    forecast = fitted.predict(corpus, topic=made.topics["topic"][2], observe="2d", runs=50)
    np.testing.assert_array_equal(forecast.volume[:2], forecast.real[:2])
    np.testing.assert_allclose(forecast.volume[2:], forecast.adjustment * forecast.adopters[2:])
    assert forecast.volume[2] > 0


def test_a_topic_under_way_is_forecast_past_the_end_of_the_posts():
    posts = {"user": ["a", "b"], "time": [0, 2], "text": ["x", "x"]}
    corpus = read_corpus(posts, [("c", "a"), ("d", "c"), ("e", "d")], time_unit="h")
    forecast = model({"intercept": 50}, horizon="3d").predict(corpus, keywords=["X"], runs=1)
    assert (forecast.volume.tolist(), forecast.real.tolist()) == ([4, 1, 0], [2])


def test_the_sweep_model_makes_the_same_runs(fitted, corpus, made):
    given = {"fitted": fitted, "posts": corpus, "topic": made.topics["topic"][1], "runs": 40}
    results = simulate("tbasic", record=["curve"], **given)
    forecast = fitted.predict(corpus, topic=given["topic"], runs=40)
    np.testing.assert_allclose(results.table("curve")["adopters"], forecast.adopters)
    assert results["posts"].mean() == pytest.approx(forecast.volume.sum())
    sizes = sweep("tbasic", {"odds": [0.5, 1, 2]}, **given).summary()["size_mean"]
    assert sizes[0] < sizes[1] == results["size"].mean() < sizes[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name the topic"),
        ({"keywords": "nothing"}, "has no posts"),
        ({"topic": "y", "topics": ["x"]}, "'y' has no posts"),
        ({"keywords": "lone"}, "none of the first users"),
        ({"start": "a,zed"}, "'zed' is in neither"),
        ({"start": "early"}, "'early' is absent from the follower graph"),
        ({"start": "a", "at": -3000}, "no history"),
        ({"keywords": "x", "at": "soon"}, "cannot read the time"),
        ({"keywords": "x", "horizon": "1d"}, "longer than one bin"),
        ({"keywords": "x", "bin": "1s"}, "the limit is"),
        ({"keywords": "x", "observe": "20d"}, "horizon ends within"),
    ],
)
def test_what_cannot_be_forecast_is_named(options, message):
    corpus = world([("a", 0, "x"), ("hermit", 0, "lone")], [("b", "a")])
    with pytest.raises(HpcdiffError, match=message):
        model({}).predict(corpus, **options)
