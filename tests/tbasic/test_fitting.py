import math

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from hpcdiff import HpcdiffError
from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.estimator import TBasic
from hpcdiff.tbasic.generator import generate_posts
from hpcdiff.tbasic.model import fit_delay_scale
from hpcdiff.tbasic.regression import assign_folds, cross_validate, posterior


def test_mode_agrees_with_scikit_learn_and_intervals_cover():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        truth = rng.normal(size=4)
        design = np.column_stack([np.ones(300), rng.random((300, 3))])
        outcome = rng.logistic(size=300) < design @ truth
        weights, covariance = posterior(design, outcome)
        covered += list(np.abs(weights - truth) < 1.96 * np.sqrt(covariance.diagonal()))
    peer = LogisticRegression(alpha=1, tol=1e-10).fit(design[:, 1:], outcome)
    np.testing.assert_allclose(weights, [*peer.intercept_, *peer.coef_[0]], atol=1e-4)
    assert 0.92 < np.mean(covered) < 0.98


def test_separable_classes_give_finite_weights():
    outcome = np.arange(10_000) % 2 == 0
    weights, _ = posterior(np.column_stack([np.ones(10_000), outcome]), outcome)
    assert 5 < weights[1] < 20


def test_folds_keep_groups_whole_so_that_a_group_cannot_vouch_for_itself():
    group = np.arange(10).repeat(30)
    fold = assign_folds(group, 0)
    assert len(set(zip(group, fold, strict=True))) == 10
    assert np.bincount(fold).tolist() == [60] * 5
    design, outcome = np.column_stack([np.ones(300), np.eye(10)[group]]), group % 2 == 0
    assert cross_validate(design, outcome, fold)["accuracy"] <= 0.6
    assert cross_validate(design, outcome, np.arange(300) % 5)["precision"] == 1


def test_delay_scale_is_least_squares():
    assert fit_delay_scale(np.array([7.7]), np.array([0.23])) == pytest.approx(10)
    assert fit_delay_scale(np.array([4.0, 6.0]), np.array([0.5, 0])) == pytest.approx(8 / 1.25)


def test_coefficients_delay_and_curve_are_recovered():
    made = generate_posts(
        users=15_000, delay_scale=14, weights={"hK_sender": -0.5, "intercept": -3.9}
    )
    corpus = read_corpus(made.posts, made.follows)
    model = TBasic().fit(corpus)
    fitted = model.fitted()
    deviations = (fitted.weights - made.truth.weights) / np.sqrt(fitted.covariance.diagonal())
    assert np.abs(deviations).max() < 3.5
    assert np.corrcoef(model.coef_, made.truth.weights[1:])[0, 1] > 0.9
    assert fitted.delay_scale == pytest.approx(14, rel=0.08)
    assert fitted.settings["delays"] == "fixed"
    assert fitted.adjustment == pytest.approx(1.3, rel=0.2)
    assert fitted.training["accuracy_all"] > fitted.training["accuracy_social"] > 0.55
    topic = made.topics["topic"][-1]
    found = model.predict(corpus, topic=topic, runs=300)
    model.model_ = made.truth
    true = model.predict(corpus, topic=topic, runs=300)
    assert np.linalg.norm(found.volume - true.volume) < 0.2 * np.linalg.norm(true.volume[1:])


def test_exponential_delays_are_noticed():
    made = generate_posts(users=1500, topics=8, first_users=40, delays="exponential")
    assert TBasic().fit(made.posts, made.follows).report_["delays"] == "exponential"


def test_balancing_is_undone_by_default(corpus, fitted):
    report, balanced = fitted.report_, TBasic(balanced=True).fit(corpus)
    ratio = report["diffusions"] / report["non_diffusions"]
    assert fitted.intercept_ - balanced.intercept_ == pytest.approx(math.log(ratio))
    np.testing.assert_array_equal(fitted.coef_, balanced.coef_)


def test_keywords_row_order_and_a_mentions_column_change_nothing(made, fitted):
    posts = made.posts.to_pandas().sample(frac=1, random_state=0)
    follows = made.follows.to_pandas().sample(frac=1, random_state=0)
    posts["mentions"] = posts["text"].str.findall(r"@(\w+)")
    posts["text"] = posts["text"].str.replace("@", "").str.upper()
    topics = dict(sorted(zip(*made.topics.values(), strict=True)))
    again = TBasic().fit(posts.drop(columns="topic"), follows, topics=topics)
    assert again.report_ == fitted.report_


def test_a_saved_model_is_the_same(folder, fitted, corpus, made):
    loaded, topic = TBasic.load(folder / "fitted.h5"), made.topics["topic"][0]
    assert loaded.report_ == fitted.report_
    first, second = (model.predict(corpus, topic=topic, runs=20) for model in (loaded, fitted))
    assert first.report == second.report


POSTS = {"user": ["a", "b"], "time": ["2024-01-01", "2024-01-02"], "text": ["x", "x"]}
FOLLOWS = [("b", "a"), ("c", "a")]


@pytest.mark.parametrize(
    ("posts", "follows", "topics", "message"),
    [
        (POSTS, [("a", "b"), ("c", "a")], ["x"], "single class: nobody posts"),
        (POSTS, [("b", "a")], ["x"], "single class: every follower"),
        (POSTS, [("y", "z")], ["x"], "none of the posts' users is in the follower graph"),
        (POSTS, None, ["x"], "needs a follower graph"),
        (POSTS, FOLLOWS, ["x", "x y"], "topic 'x y' has no posts"),
        (POSTS, FOLLOWS, ["x", "x"], "defined twice"),
        (POSTS, FOLLOWS, ["!"], "no letter"),
        (POSTS, FOLLOWS, None, "no topic column"),
        ({"user": ["a"], "time": ["2024-01-01"]}, FOLLOWS, ["x"], "need a text column"),
        ({"user": ["a"], "text": ["x"], "id": [1]}, FOLLOWS, ["x"], "no time column"),
        ({**POSTS, "time": [1, 2]}, FOLLOWS, ["x"], "--time-unit"),
    ],
)
def test_what_cannot_be_fitted_is_named(posts, follows, topics, message):
    with pytest.raises(HpcdiffError, match=message):
        TBasic().fit(posts, follows, topics=topics)


def test_the_smallest_case_fits():
    report = TBasic().fit(POSTS, FOLLOWS, topics=["x"]).report_
    assert (report["instances"], report["delay_scale_hours"]) == (2, 24)


def test_options_are_checked():
    with pytest.raises(HpcdiffError, match="did you mean history"):
        TBasic(histroy="7d")
    with pytest.raises(HpcdiffError, match="have a unit"):
        TBasic(bin=1)


def test_options_belong_to_the_constructor(corpus):
    model = clone(TBasic(bin="12h", seed=3))
    assert model.get_params().items() >= {"bin": "12h", "seed": 3, "match": "all"}.items()
    assert repr(model) == "TBasic(bin='12h', seed=3)"
    with pytest.raises(HpcdiffError, match="bin is an option of the estimator"):
        model.fit(corpus, bin="1h")
    with pytest.raises(HpcdiffError, match="not fitted"):
        model.predict(corpus, start="u1")
    assert model.set_params(bin="6h").fit(corpus).report_["bin"] == "6h"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read_corpus(POSTS, user_colum="a"), "did you mean user_column"),
        (lambda: read_corpus(POSTS, FOLLOWS, around="a", hops=0), "hops must be"),
        (lambda: read_corpus(5), "int"),
        (lambda: generate_posts(weights=[1]), "weights must be"),
        (lambda: TBasic.load(5), "path must be"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(HpcdiffError, match=message):
        call()
