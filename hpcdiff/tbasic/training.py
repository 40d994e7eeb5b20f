"""Fitting the regression, the delay scale and the volume adjustment."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from hpcdiff.durations import parse_duration
from hpcdiff.parallel.threads import in_threads
from hpcdiff.rng import stream_key
from hpcdiff.tbasic import scores
from hpcdiff.tbasic.attributes import SOCIAL, History
from hpcdiff.tbasic.corpus import Corpus
from hpcdiff.tbasic.diffusion import TopicSpread
from hpcdiff.tbasic.forecast import observed_case
from hpcdiff.tbasic.instances import Instances, sample_instances
from hpcdiff.tbasic.model import ATTRIBUTES, Fitted, fit_delay_scale, nearest_delay_law
from hpcdiff.tbasic.regression import assign_folds, cross_validate, posterior
from hpcdiff.tbasic.settings import THREADS, seconds
from hpcdiff.tbasic.topics import Topics, find_adoptions

# The adjustment needs forecasts, each of which visits the whole corpus.
_ADJUSTMENT_VISITS = 10**8
_ADJUSTMENT_TOPICS = 4, 200
_ADJUSTMENT_RUNS = 32
_ADJUSTMENT_ADOPTIONS = 10**6


def fit_topics(
    corpus: Corpus,
    topics: Topics,
    settings: dict[str, Any],
    seed: int,
    visible: np.ndarray | None = None,
) -> Fitted:
    """`settings` are those of settings.FIT. Only the posts marked `visible` count as history."""
    most = settings["max_instances"]
    instances = sample_instances(corpus.graph, find_adoptions(corpus, topics), most, seed)
    pa.default_memory_pool().release_unused()  # Arrow would keep what reading the text took.
    history = History(corpus, topics, seconds(settings["history"]), visible)
    attributes = history.attributes(
        instances.sender, instances.receiver, instances.topic, instances.time, topics.starts(corpus)
    )
    design = np.column_stack([np.ones(len(attributes)), attributes])
    with threadpool_limits(1, "blas"):  # Its rounding varies with the number of threads.
        weights, covariance = posterior(design, instances.diffused)
        validation = _validation(design, instances, seed)
        activity = attributes[instances.diffused, ATTRIBUTES.index("I_receiver")]
        scale = fit_delay_scale(instances.delay, activity)
    correction = (
        0.0 if settings["balanced"] else math.log(instances.positives / instances.negatives)
    )
    weights[0] += correction
    decided = dict(settings)
    if settings["delays"] == "auto":
        decided["delays"] = nearest_delay_law(instances.delay, activity, scale)
    if settings["horizon"] is None:
        decided["horizon"] = _horizon(topics.elapsed(corpus), settings["bin"])
    training = {
        **corpus.report,
        "topics": len(topics),
        "adoptions": instances.adoptions,
        "diffusions": instances.positives,
        "non_diffusions": instances.negatives,
        "instances": len(design),
        "intercept_correction": correction,
        **validation,
    }
    fitted = Fitted(weights, covariance, scale, decided, seed=seed, training=training)
    return replace(fitted, adjustment=_adjustment(corpus, history, fitted))


def _horizon(elapsed: np.ndarray, bin: str) -> str:
    bins = np.clip(math.ceil(np.quantile(elapsed, 0.95) / seconds(bin)), 10, 240)
    amount, unit = parse_duration(bin)
    return f"{bins * amount:.15g}{unit}"


def _validation(design: np.ndarray, instances: Instances, seed: int) -> dict[str, object]:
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

    def beside_real(topic: int) -> tuple[np.ndarray, np.ndarray]:
        case = observed_case(corpus, history, topic, fitted)
        mean = _mean_new(case.runner, fitted.seed, _ADJUSTMENT_ADOPTIONS / count)
        return mean[: len(case.real)], case.real

    chosen = in_time[(2 * np.arange(count) + 1) * len(in_time) // (2 * count)].tolist()
    return scores.adjustment(in_threads(beside_real, chosen, threads=THREADS))


def _mean_new(runner: TopicSpread, seed: int, most_adoptions: float) -> np.ndarray:
    """Large cascades get fewer runs: they cost more, and vary less."""
    key, runs, total = stream_key(seed, "adjustment"), 0, np.zeros(runner.bins.count)
    while runs < _ADJUSTMENT_RUNS and total.sum() + runs * len(runner.outset.user) < most_adoptions:
        batch = runner(key, runs, min(max(1, runs), _ADJUSTMENT_RUNS - runs), ["new"])
        total += batch.tables["new"]["adopters"].reshape(len(batch), -1).sum(axis=0)
        runs += len(batch)
    return total / runs
