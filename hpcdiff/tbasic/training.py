"""Fitting the regression, the delay scale and the volume adjustment."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hpcdiff.durations import parse_duration
from hpcdiff.tbasic import scores
from hpcdiff.tbasic.attributes import SOCIAL, History
from hpcdiff.tbasic.corpus import Corpus
from hpcdiff.tbasic.forecast import observed_case
from hpcdiff.tbasic.instances import Instances, sample_instances
from hpcdiff.tbasic.model import ATTRIBUTES, Fitted, fit_delay_scale, nearest_delay_law
from hpcdiff.tbasic.regression import assign_folds, cross_validate, posterior
from hpcdiff.tbasic.settings import seconds
from hpcdiff.tbasic.topics import Topics, find_adoptions

# The adjustment needs forecasts, each of which visits the whole corpus.
_ADJUSTMENT_VISITS = 10**8
_ADJUSTMENT_TOPICS = 5, 200
_ADJUSTMENT_RUNS = 32


def fit_topics(
    corpus: Corpus,
    topics: Topics,
    settings: dict[str, Any],
    seed: int,
    visible: np.ndarray | None = None,
) -> Fitted:
    """`settings` are those of settings.FIT. Only the posts marked `visible` count as history."""
    adoptions = find_adoptions(corpus, topics)
    instances = sample_instances(corpus.graph, adoptions, settings["max_instances"], seed)
    history, starts = (
        History(corpus, topics, seconds(settings["history"]), visible),
        topics.starts(corpus),
    )
    attributes = history.attributes(
        instances.sender, instances.receiver, instances.topic, instances.time, starts
    )
    design = np.column_stack([np.ones(len(attributes)), attributes])
    weights, covariance = posterior(design, instances.diffused)
    correction = (
        0.0 if settings["balanced"] else math.log(instances.positives / instances.negatives)
    )
    weights[0] += correction
    activity = attributes[instances.diffused, ATTRIBUTES.index("I_receiver")]
    scale = fit_delay_scale(instances.delay, activity)
    decided = dict(settings)
    if settings["delays"] == "auto":
        decided["delays"] = nearest_delay_law(instances.delay, activity, scale)
    if settings["horizon"] is None:
        elapsed = corpus.time[topics.post] - starts[topics.topic_of_posts()]
        decided["horizon"] = _horizon(elapsed, settings["bin"])
    training = {
        **corpus.report(),
        "topics": len(topics),
        "adoptions": len(adoptions.user),
        "diffusions": instances.positives,
        "non_diffusions": instances.negatives,
        "instances": len(design),
        "intercept_correction": correction,
        **_validation(design, instances, seed),
    }
    fitted = Fitted(weights, covariance, scale, decided, seed=seed, training=training)
    return replace(fitted, adjustment=_adjustment(corpus, history, fitted))


def _horizon(elapsed: np.ndarray, bin: str) -> str:
    bins = np.clip(math.ceil(np.quantile(elapsed, 0.95) / seconds(bin)), 10, 240)
    amount, unit = parse_duration(bin)
    return f"{bins * amount:.15g}{unit}"


def _validation(design: np.ndarray, instances: Instances, seed: int) -> dict[str, Any]:
    diffused = instances.diffused
    by_topic = np.ptp(instances.topic[diffused]) > 0
    fold = assign_folds(instances.topic if by_topic else instances.sender, seed)
    social = cross_validate(design[:, [0, *(column + 1 for column in SOCIAL)]], diffused, fold)
    every = cross_validate(design, diffused, fold)
    return {
        "folds_grouped_by": "topic" if by_topic else "sender",
        **{f"{name}_social": value for name, value in social.items()},
        **{f"{name}_all": value for name, value in every.items()},
    }


def _adjustment(corpus: Corpus, history: History, fitted: Fitted) -> float:
    affordable = _ADJUSTMENT_VISITS // (corpus.graph.arcs + len(corpus.user))
    in_time = np.argsort(history.topics.starts(corpus), kind="stable")
    count = min(len(in_time), int(np.clip(affordable, *_ADJUSTMENT_TOPICS)))
    pairs = []
    for topic in in_time[(2 * np.arange(count) + 1) * len(in_time) // (2 * count)].tolist():
        forecast = observed_case(corpus, history, topic, fitted).forecast(
            _ADJUSTMENT_RUNS, fitted.seed
        )
        pairs.append((forecast.adopters[: len(forecast.real)], forecast.real))
    return scores.adjustment(pairs)
