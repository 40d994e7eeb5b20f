"""Fitting and predicting, in scikit-learn's manner."""

import time
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.durations import Duration, in_time_unit
from hpcdiff.errors import require
from hpcdiff.forecast.crew import Crew, lead
from hpcdiff.forecast.virality.distribution import PERCENTILES, sigmoid
from hpcdiff.forecast.virality.predictor import Predictor, nameless_features
from hpcdiff.forecast.virality.settings import (
    Moment,
    Settings,
    label,
    spans,
    split_settings,
    watch_end,
)
from hpcdiff.forecast.virality.storage import read_predictor, write_predictor
from hpcdiff.forecast.virality.vectors import divergence
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.sources import read_cascades
from hpcdiff.parallel.world import joined

TOPS = (10, 5, 1)
_STORED_SETTINGS = ("model", "dim", "epochs", "seed")


class ViralityPredictor:
    """Predicts a cascade's size at age `horizon` from its first `window`.

    The other options are model, dim, epochs, threads, seed and progress. `fit` and `load` set
    `report_`.
    """

    def __init__(self, window: Duration = "2h", horizon: Duration = "7d", **options: Any) -> None:
        self._options: dict[str, Any] = {}
        self.set_params(window=window, horizon=horizon, **options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        known = ["window", "horizon", *asdict(Settings())]
        for name in options:
            require(name in known, f"the predictor has no option {name}; it has {', '.join(known)}")
        split_settings(options)
        self._options |= options
        return self

    def __repr__(self) -> str:
        return f"ViralityPredictor({', '.join(f'{k}={v!r}' for k, v in self._options.items())})"

    def fit(
        self, source: Any, y: None = None, *, until: Moment = None, comm: Any = None, **reading: Any
    ) -> Self:
        """Learn from anything that `read_cascades` takes, with its options.

        `until` is when recording stopped; by default, at the latest event. Cascades that were
        then younger than the horizon give no label.
        """
        settings, durations = split_settings(self._options)
        with joined(comm) as world:
            self._predictor, self.report_ = lead(
                world,
                settings.threads,
                lambda crew: _fit(source, reading, until, settings, crew, **durations),
            )
        return self

    def predict(
        self,
        source: Any,
        *,
        until: Moment = None,
        interval: float = 0.9,
        comm: Any = None,
        **reading: Any,
    ) -> dict[str, np.ndarray]:
        """Columns with one row a cascade, the largest `size` first; see docs/virality.md."""
        require(hasattr(self, "report_"), "call fit before predict")
        require(0 < interval < 1, f"the interval must lie between 0 and 1, not {interval}")
        with joined(comm) as world:
            return world.on_root(lambda: self._predict(source, reading, until, interval))

    def _predict(
        self, source: Any, reading: dict[str, Any], until: Moment, interval: float
    ) -> dict[str, np.ndarray]:
        data, predictor = read_cascades(source, **reading), self._predictor
        window = in_time_unit(self.report_["window"], data.time_unit)
        end = watch_end(until, data.time.max(), data.time_unit)
        early = Events.by_start(data).first(window).without_idle_nodes()
        nodes = predictor.nodes.aligned(predictor.node_ids, early.node_ids)
        clock = self.report_["time_unit"] and data.time_unit
        features = [nameless_features(early, window, clock), nodes.features(early, window)]
        forecast = predictor.model.forecast(np.hstack(features), early.sizes)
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

    def save(self, path: PathLike) -> None:
        require(hasattr(self, "report_"), "call fit before save")
        kept = {name: value for name, value in self.report_.items() if name != "seconds"}
        write_predictor(path, self._predictor, kept)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        predictor, report = read_predictor(path)
        self = cls(**{name: report[name] for name in ("window", "horizon", *_STORED_SETTINGS)})
        self._predictor, self.report_ = predictor, report
        return self


def _fit(
    source: Any,
    reading: dict[str, Any],
    until: Moment,
    settings: Settings,
    crew: Crew,
    window: Duration,
    horizon: Duration,
) -> tuple[Predictor, dict[str, Any]]:
    from hpcdiff.forecast.virality.fitting import fit_windows, require_labels

    started = time.perf_counter()
    data = read_cascades(source, **reading)
    events, unit = Events.by_start(data), data.time_unit
    short, long = spans(window, horizon, unit)
    labelled = require_labels(events, horizon, until, unit)
    past = events.first(long).without_idle_nodes()
    (fit,) = fit_windows(past, labelled, [short], unit, settings, crew)
    viral_sizes = np.percentile(fit.size, PERCENTILES)
    predictor = Predictor(past.node_ids, fit.nodes, fit.size_model(with_nodes=True)[0], viral_sizes)
    return predictor, {
        "window": label(window, unit),
        "horizon": label(horizon, unit),
        "time_unit": unit,
        **{name: getattr(settings, name) for name in _STORED_SETTINGS},
        "nodes": len(past.node_ids),
        "labelled_cascades": labelled,
        "unlabelled_cascades": len(events) - labelled,
        "viral_above": {f"top{n}": float(viral_sizes[PERCENTILES.index(100 - n)]) for n in TOPS},
        "seconds": time.perf_counter() - started,
    }
