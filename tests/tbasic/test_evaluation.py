import numpy as np
import pandas as pd
import pytest
from support import public_data

from hpcdiff import HpcdiffError
from hpcdiff.tbasic import scores
from hpcdiff.tbasic.evaluation import evaluate_tbasic
from hpcdiff.tbasic.generator import generate_posts


def test_the_worked_example():
    real, forecast = np.array([10.0, 30, 20, 10]), np.array([8.0, 20, 16, 6])
    assert scores.errors(forecast, real) == pytest.approx([0.30706, 0.42426], abs=1e-5)
    assert scores.errors(scores.lagged(real), real) == pytest.approx([0.65465, 2.12132], abs=1e-5)
    assert scores.gains(forecast, real) == pytest.approx([0.5310, 0.80], abs=1e-4)
    assert scores.adjustment([(forecast, real)]) == pytest.approx(1.41618, abs=1e-5)


def test_means_are_those_of_the_published_table():
    volume, dynamics = np.array([42.89, 47.70, 34.49, 40.07]), np.array([25.19, 39.23, 29.21, 3.22])
    means = scores.mean_gains(np.append(volume, np.nan), dynamics)
    assert list(means.values()) == pytest.approx([41.29, 24.21, 32.75], abs=0.01)
    overall = [scores.mean_gains(volume[[k]], dynamics[[k]])["gain_overall"] for k in range(4)]
    assert overall == pytest.approx([34.04, 43.46, 31.85, 21.65], abs=0.01)


def test_a_zero_denominator_is_undefined():
    assert np.isnan(scores.gains(np.ones(3), np.array([5.0, 0, 0]))).all()
    assert np.isnan(scores.gains(np.ones(3), np.array([5.0, 5, 5]))).all()


def test_generated_topics_beat_the_published_gain_and_the_simple_forecasts():
    made = generate_posts()
    report = evaluate_tbasic(made.posts, made.follows, runs=100).report
    gain = {row["forecast"]: row["gain_overall"] for row in report["forecasts"]}
    assert report["gain_overall"] == gain["tbasic"] > 0.3275
    assert gain["tbasic"] > max(gain["zero"], gain["mean_curve"], gain["lag"])


def test_pheme_has_a_positive_gain():
    files = public_data("pheme/posts.csv"), public_data("pheme/follows.csv")
    report = evaluate_tbasic(*files, bin="1h", runs=20).report
    assert min(report["gain_volume"], report["gain_dynamics"]) > 0


@pytest.mark.parametrize("by_keywords", [False, True])
@pytest.mark.parametrize("first_users", [None, 5])
def test_nothing_but_its_first_users_reaches_a_forecast(made, by_keywords, first_users):
    """The earliest topic is held out, so its posts lie in the training topics' history."""
    posts, name = made.posts.to_pandas(), made.topics["topic"][0]
    own = posts[posts["topic"] == name]
    later = own[own["time"] >= own["time"].min() + pd.Timedelta("1D")]
    forged = later.assign(user="u3", text=later["text"] + " @u4 " + made.topics["keywords"][-1])
    forged["time"] += pd.Timedelta("30h")
    options = {"test": [name], "first_users": first_users, "runs": 30}
    options["topics"] = made.topics if by_keywords else None
    honest = evaluate_tbasic(posts, made.follows, **options)
    changed = evaluate_tbasic(pd.concat([posts.drop(later.index), forged]), made.follows, **options)
    assert honest.forecasts[0].real.tolist() != changed.forecasts[0].real.tolist()
    for rival in "tbasic", "tbasic_unadjusted", "mean_curve":
        curves = (each.rivals(each.forecasts[0])[rival] for each in (honest, changed))
        np.testing.assert_array_equal(*curves)
    assert honest.forecasts[0].first_users == (
        first_users or own.drop(later.index)["user"].nunique()
    )


def test_the_latest_topics_are_held_out(corpus, made):
    evaluation = evaluate_tbasic(corpus, test_share=0.25, runs=5)
    assert set(evaluation.topics()["topic"]) == set(made.topics["topic"][-2:])
    assert evaluation.report["training_topics"] == 6


def test_impossible_splits_are_named(corpus, made):
    for options, message in [
        ({"test": ["none"]}, "'none' has no posts"),
        ({"test": made.topics["topic"]}, "no topic is left"),
        ({"topics": made.topics["keywords"][:1]}, "at least two topics"),
    ]:
        with pytest.raises(HpcdiffError, match=message):
            evaluate_tbasic(corpus, **options)


def test_plots_need_no_path(corpus):
    evaluation = evaluate_tbasic(corpus, test_share=0.5, runs=5)
    assert len(evaluation.plot().axes) == 4
    assert evaluation.forecasts[0].plot().axes[0].get_xlabel() == "day"
    assert evaluation.report()["test_topics"] == 4
