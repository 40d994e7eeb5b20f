"""Four predictors, trained on the past and scored on what came after."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.aliases import Columns
from hpcdiff.arguments import public
from hpcdiff.durations import Duration
from hpcdiff.errors import require
from hpcdiff.forecast.crew import Crew, lead
from hpcdiff.forecast.virality.distribution import PERCENTILES, sigmoid
from hpcdiff.forecast.virality.fitting import Fit, fit_windows, require_labels
from hpcdiff.forecast.virality.learner import log_growth
from hpcdiff.forecast.virality.metrics import (
    Resamples,
    best_threshold,
    mean_of_known,
    with_interval,
)
from hpcdiff.forecast.virality.settings import Moment, Settings, Spans, label
from hpcdiff.forecast.virality.splits import Split, split_cascades
from hpcdiff.forecast.virality.vectors import divergence
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource, read_cascades
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import Parameter, listed, split_options
from hpcdiff.report import Report
from hpcdiff.rng import generator

PREDICTORS = ("count", "BL", "IV", "default")
_PERCENTILE = Parameter("percentiles", float, None, "what is viral")
_RESAMPLES = 500
_INTERVAL = 0.9


@public
def evaluate_virality(
    source: CascadeSource,
    window: Duration | Sequence[Duration] = "2h",
    horizon: Duration = "7d",
    *,
    percentiles: Sequence[float] | str = PERCENTILES,
    split: str = "time",
    until: Moment = None,
    comm: Comm = None,
    **options: object,
) -> Report:
    """The report of `hpcdiff virality evaluate`, and the test cascades under "predictions".

    The options are those of ViralityPredictor and of `read_cascades`.
    """
    windows = [Spans(each, horizon) for each in listed(window)]
    require(windows, "give at least one window")
    levels = sorted({_PERCENTILE.checked(level) for level in listed(percentiles)})
    require(levels and all(0 < p < 100 for p in levels), "percentiles must lie between 0 and 100")
    own, reading = split_options(options, Settings, ReadOptions)
    settings = Settings(**own)

    def evaluate(crew: Crew) -> Report:
        started = time.perf_counter()
        data = read_cascades(source, **reading)
        events, unit = Events.by_start(data), data.time_unit
        lengths = {label(w.window, unit): w.lengths(unit)[0] for w in windows}
        study = _Study(lengths, windows[0].lengths(unit)[1], unit, levels, settings)
        labelled = require_labels(events, horizon, until, unit)
        splits = split_cascades(events, labelled, study.horizon, split, settings.seed)
        periods = [study.period(part, number, crew) for number, part in enumerate(splits, 1)]
        return Report(
            horizon=label(horizon, unit),
            model=settings.model,
            split=split,
            percentiles=levels,
            unlabelled_cascades=len(events) - labelled,
            periods=[{"training": part.labelled, "test": len(part.test)} for part in splits],
            **_tables(periods, levels),
            seconds=time.perf_counter() - started,
        )

    with joined(comm) as world:
        return lead(world, settings.threads, evaluate)


@dataclass(frozen=True)
class _Outcome:
    """One window in one test period. The last axis of each score runs over the resamples."""

    scores: dict[str, Columns]  # by predictor and score
    columns: Columns  # one row a test cascade
    viral: np.ndarray  # test cascades by percentiles
    chance: np.ndarray


@dataclass(frozen=True)
class _Study:
    windows: dict[str, float]
    horizon: float
    time_unit: str | None
    percentiles: list[float]
    settings: Settings

    def period(self, split: Split, number: int, crew: Crew) -> dict[str, _Outcome]:
        past = split.past.first(self.horizon).without_idle_nodes()
        lengths, unit = list(self.windows.values()), self.time_unit
        fits = fit_windows(past, split.labelled, lengths, unit, self.settings, crew)
        test = split.test.first(self.horizon)
        return {
            name: self._outcome(fit, past.node_ids, test, name, number)
            for name, fit in zip(self.windows, fits, strict=True)
        }

    def _outcome(
        self, fit: Fit, node_ids: np.ndarray, test: Events, name: str, number: int
    ) -> _Outcome:
        window = self.windows[name]
        early = test.first(window).without_idle_nodes()
        nodes, count = fit.nodes.aligned(node_ids, early.node_ids), early.sizes
        features = nodes.all_features(early, window, self.time_unit)
        limits = np.percentile(fit.size, self.percentiles)
        published = _grown(count, nodes.vectors.published_growth(early), fit)
        held_out_published = _grown(fit.count, fit.published_growth, fit)
        # Each predictor's sizes, then its rankings of the training and of the test cascades.
        rivals = {
            "count": (count, fit.count[:, None], count[:, None]),
            "IV": (published, held_out_published[:, None], published[:, None]),
        }
        for predictor in "BL", "default":
            model, held_out = fit.size_model(with_nodes=predictor == "default")
            forecast = model.forecast(features, count)
            rivals[predictor] = forecast.size(), held_out.logits(limits), forecast.logits(limits)

        resamples = Resamples(len(test), _RESAMPLES, generator(self.settings.seed, "test", number))
        was_viral, viral = (size[:, None] > limits for size in (fit.size, test.sizes))
        scores = {p: _scores(*rivals[p], was_viral, viral, test, resamples) for p in PREDICTORS}
        low, high = forecast.interval(_INTERVAL)
        columns = {
            "cascade": test.cascade_ids,
            "window": np.full(len(test), name, object),
            "period": np.full(len(test), number),
            "true_size": test.sizes,
            "size": forecast.size(),
            "low": low,
            "high": high,
            "size_bl": rivals["BL"][0],
            "size_iv": published,
            "early_count": count,
            "divergence": divergence(early, nodes.vectors.vector),
        }
        return _Outcome(scores, columns, viral, sigmoid(rivals["default"][2]))


def _grown(count: np.ndarray, growth: np.ndarray, fit: Fit) -> np.ndarray:
    """A linear model of a long sum runs away, so it is held to the growth that is usual."""
    return count * np.exp(growth.clip(*np.percentile(log_growth(fit.count, fit.size), [5, 95])))


def _scores(
    size: np.ndarray,
    training_rank: np.ndarray,
    rank: np.ndarray,
    was_viral: np.ndarray,
    viral: np.ndarray,
    test: Events,
    resamples: Resamples,
) -> Columns:
    rank = np.broadcast_to(rank, viral.shape).T
    training_rank = np.broadcast_to(training_rank, was_viral.shape).T
    called = (
        rank >= np.array([*map(best_threshold, was_viral.T, training_rank, strict=True)])[:, None]
    )
    return {
        "ap": np.array([*map(resamples.average_precision, viral.T, rank, strict=True)]),
        "f1": np.array([*map(resamples.f1, viral.T, called, strict=True)]),
        "msle": resamples.mean(np.log(size / test.sizes) ** 2)[None],
    }


def _tables(periods: list[dict[str, _Outcome]], percentiles: list[float]) -> dict[str, Any]:
    tables: dict[str, Any] = {"scores": [], "gain_over_bl": [], "calibration": []}
    by_percentile = []
    for window in periods[0]:
        outcomes, overall = [period[window] for period in periods], {}
        for predictor in PREDICTORS:
            key = {"window": window, "predictor": predictor}
            scores = {
                name: mean_of_known(np.array([o.scores[predictor][name] for o in outcomes]), 0)
                for name in ("ap", "f1", "msle")
            }
            overall[predictor] = {name: mean_of_known(rows, 0) for name, rows in scores.items()}
            tables["scores"].append(key | _row(overall[predictor]))
            by_percentile += [
                key | {"percentile": level} | _row({"ap": ap, "f1": f1})
                for level, ap, f1 in zip(percentiles, scores["ap"], scores["f1"], strict=True)
            ]
        tables["gain_over_bl"].append({"window": window} | _row(_gains(overall)))
        tables["calibration"].append({"window": window} | _calibration(outcomes))
    everything = [period[window] for window in periods[0] for period in periods]
    return tables | {"by_percentile": by_percentile, "predictions": _joined(everything)}


def _row(scores: Columns) -> dict[str, float | None]:
    return {k: v for name, values in scores.items() for k, v in with_interval(name, values).items()}


def _gains(overall: dict[str, Columns]) -> Columns:
    """Relative, and positive where the default is the better. The resamples are paired."""
    gains = {}
    for name, baseline in overall["BL"].items():
        change = overall["default"][name] / np.where(baseline > 0, baseline, np.nan) - 1
        gains[name] = 0 - change if name == "msle" else change
    return gains


def _joined(outcomes: list[_Outcome]) -> Columns:
    return {
        name: np.concatenate([o.columns[name] for o in outcomes]) for name in outcomes[0].columns
    }


def _calibration(outcomes: list[_Outcome]) -> dict[str, float]:
    columns = _joined(outcomes)
    inside = (columns["low"] <= columns["true_size"]) & (columns["true_size"] <= columns["high"])
    return {
        "interval_coverage": float(inside.mean()),
        "viral_expected": float(np.vstack([outcome.chance for outcome in outcomes]).mean()),
        "viral_observed": float(np.vstack([outcome.viral for outcome in outcomes]).mean()),
    }
