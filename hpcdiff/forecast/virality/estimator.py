"""Fitting and predicting, in scikit-learn's manner."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcdiff.aliases import Columns, PathLike
from hpcdiff.arguments import public
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.estimator import Estimator
from hpcdiff.forecast.crew import Crew, lead
from hpcdiff.forecast.virality.distribution import PERCENTILES, sigmoid
from hpcdiff.forecast.virality.predictor import Predictor
from hpcdiff.forecast.virality.settings import Moment, Settings, Spans, label, watch_end
from hpcdiff.forecast.virality.storage import read_predictor, write_predictor
from hpcdiff.forecast.virality.vectors import divergence
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.sources import CascadeSource, read_cascades
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.report import Report

TOPS = (10, 5, 1)
_STORED_SETTINGS = ("model", "dim", "epochs", "seed")


@dataclass(eq=False, repr=False)
class ViralityPredictor(Estimator, Settings, Spans):
    """Predicts a cascade's size at age `horizon` from its first `window`.

    `fit` and `load` set `report_`.
    """

    @public
    def fit(
        self,
        source: CascadeSource,
        y: None = None,
        *,
        until: Moment = None,
        comm: Comm = None,
        **reading: object,
    ) -> Self:
        """Learn from anything that `read_cascades` takes, with its options.

        `until` is when recording stopped; by default, at the latest event. Cascades that were
        then younger than the horizon give no label.
        """
        self._refuse_options(reading)
        settings, spans = self._settings(Settings), self._settings(Spans)

        def fit(crew: Crew) -> tuple[Predictor, Report]:
            started = time.perf_counter()
            predictor, report = _fit(read_cascades(source, **reading), until, settings, spans, crew)
            return predictor, Report(report, seconds=time.perf_counter() - started)

        with joined(comm) as world:
            self._predictor, self.report_ = lead(world, settings.threads, fit)
        return self

    @public
    def predict(
        self,
        source: CascadeSource,
        *,
        until: Moment = None,
        interval: float = 0.9,
        comm: Comm = None,
        **reading: object,
    ) -> Columns:
        """Columns with one row a cascade, the largest `size` first; see docs/virality.md."""
        self._require_fitted()
        self._refuse_options(reading)
        require(0 < interval < 1, f"the interval must lie between 0 and 1, not {interval}")
        with joined(comm) as world:
            return world.on_root(
                lambda: self._predict(read_cascades(source, **reading), until, interval)
            )

    def _predict(self, data: CascadeData, until: Moment, interval: float) -> Columns:
        predictor = self._predictor
        window = in_time_unit(self.report_["window"], data.time_unit)
        end = watch_end(until, data.time.max(), data.time_unit)
        early = Events.by_start(data).first(window).without_idle_nodes()
        nodes = predictor.nodes.aligned(predictor.node_ids, early.node_ids)
        clock = self.report_["time_unit"] and data.time_unit
        forecast = predictor.model.forecast(nodes.all_features(early, window, clock), early.sizes)
        chances = sigmoid(forecast.logits(predictor.viral_sizes))
        size, (low, high) = forecast.size(), forecast.interval(interval)
        columns = {
            "cascade": early.cascade_ids,
            "size": size,
            "low": low,
            "high": high,
            **{f"p_top{top}": chances[:, PERCENTILES.index(100 - top)] for top in TOPS},
            "early_count": early.sizes,
            "unknown_nodes": nodes.effects.unknown(early),
            "divergence": divergence(early, nodes.vectors.vector),
            "young": ~early.watched_for(window, end),
        }
        order = np.argsort(-size, kind="stable")
        return {name: column[order] for name, column in columns.items()}

    @public
    def save(self, path: PathLike) -> None:
        self._require_fitted()
        write_predictor(path, self._predictor, self.report_.without("seconds"))

    @classmethod
    @public
    def load(cls, path: PathLike) -> Self:
        predictor, report = read_predictor(path)
        self = cls(**report("window", "horizon", *_STORED_SETTINGS))
        self._predictor, self.report_ = predictor, report
        return self


def _fit(
    data: CascadeData, until: Moment, settings: Settings, spans: Spans, crew: Crew
) -> tuple[Predictor, dict[str, object]]:
    from hpcdiff.forecast.virality.fitting import fit_windows, require_labels

    events, unit = Events.by_start(data), data.time_unit
    short, long = spans.lengths(unit)
    labelled = require_labels(events, spans.horizon, until, unit)
    past = events.first(long).without_idle_nodes()
    (fit,) = fit_windows(past, labelled, [short], unit, settings, crew)
    viral_sizes = np.percentile(fit.size, PERCENTILES)
    predictor = Predictor(past.node_ids, fit.nodes, fit.size_model(with_nodes=True)[0], viral_sizes)
    return predictor, {
        "window": label(spans.window, unit),
        "horizon": label(spans.horizon, unit),
        "time_unit": unit,
        **{name: getattr(settings, name) for name in _STORED_SETTINGS},
        "nodes": len(past.node_ids),
        "labelled_cascades": labelled,
        "unlabelled_cascades": len(events) - labelled,
        "viral_above": {f"top{n}": float(viral_sizes[PERCENTILES.index(100 - n)]) for n in TOPS},
    }
