"""Fitting on the past, with every training cascade's node features made without it."""

from dataclasses import dataclass, replace

import numpy as np

from hpcdiff.durations import Duration, in_time_unit
from hpcdiff.embedding.estimator import CascadeEmbedding, PairwiseEmbedding
from hpcdiff.embedding.model import Model
from hpcdiff.errors import require
from hpcdiff.forecast.crew import Crew
from hpcdiff.forecast.virality.distribution import fit_distribution
from hpcdiff.forecast.virality.effects import fit_effects
from hpcdiff.forecast.virality.learner import Learner
from hpcdiff.forecast.virality.predictor import Forecast, NodeHistory, SizeModel, nameless_features
from hpcdiff.forecast.virality.settings import MIN_LABELLED, Moment, Settings, label, watch_end
from hpcdiff.forecast.virality.vectors import fit_vectors
from hpcdiff.forecast.virality.windows import Events
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.memory import require_memory
from hpcdiff.parallel.world import World
from hpcdiff.progress import Progress

FOLDS = 5
_CASCADES_PER_ERA = 150
_MAX_ERAS = 12
_BYTES_PER_EVENT = 250
_BYTES_PER_CASCADE = 3000


@dataclass(frozen=True)
class Fit:
    """All that was learned for one window."""

    nodes: NodeHistory
    learner: Learner
    count: np.ndarray
    size: np.ndarray
    published_growth: np.ndarray  # of the training cascades, when held out

    def size_model(self, with_nodes: bool) -> tuple[SizeModel, Forecast]:
        """The model, and its forecast for the training cascades when held out."""
        (growth, top), estimates = self.learner.heads(with_nodes)
        distribution = fit_distribution(estimates, self.count, self.size)
        return SizeModel(growth, top, distribution), Forecast(distribution, estimates, self.count)


def require_labels(events: Events, horizon: Duration, until: Moment, time_unit: str | None) -> int:
    """How many cascades were watched for the whole horizon. They come first."""
    end = watch_end(until, events.time.max(), time_unit)
    labelled = int(events.watched_for(in_time_unit(horizon, time_unit), end).sum())
    need = f"training needs at least {MIN_LABELLED}"
    require(len(events) >= MIN_LABELLED, f"there are only {len(events)} cascades; {need}")
    require(
        labelled >= MIN_LABELLED,
        f"only {labelled} of {len(events)} cascades were watched for the whole horizon of "
        f"{label(horizon, time_unit)}, and {need}; shorten --horizon, or, if recording went on "
        "after the last event, say so with --until (inf if every cascade is complete)",
    )
    return labelled


def fit_windows(
    past: Events,
    labelled: int,
    windows: list[float],
    time_unit: str | None,
    settings: Settings,
    crew: Crew,
) -> list[Fit]:
    """`past` is cut at the horizon. Beyond the first `labelled`, cascades inform only vectors."""
    per_node = 4 * (4 * settings.dim + 32) * len(windows)
    require_memory(
        _BYTES_PER_EVENT * len(past.time)
        + _BYTES_PER_CASCADE * labelled * len(windows)
        + per_node * len(past.node_ids),
        "fitting the predictor",
        "lower --dim, or use a shorter period of data",
    )
    rows = np.arange(labelled)
    whole, place = past.take(rows), (rows + 0.5) / labelled
    earlies = [whole.first(window) for window in windows]
    features: list[list[np.ndarray]] = [[] for _ in windows]
    published: list[list[np.ndarray]] = [[] for _ in windows]
    with Progress("step", FOLDS + 1 + len(windows), settings.progress) as progress:
        # A fold is one stretch of time: like new cascades, it shares few stories with the rest.
        for fold in [*np.array_split(rows, FOLDS), rows[:0]]:
            model = _embed(past.take(np.delete(np.arange(len(past)), fold)), settings, crew)
            others = whole.take(np.delete(rows, fold))
            histories = [_history(others, np.delete(place, fold), w, model) for w in windows]
            for index, nodes in enumerate(histories if len(fold) else []):
                held_out = earlies[index].take(fold)
                features[index].append(nodes.features(held_out, windows[index]))
                published[index].append(nodes.vectors.published_growth(held_out))
            progress.advance(status="node vectors and track records")
        fits = []
        for index, early in enumerate(earlies):
            nameless = nameless_features(early, windows[index], time_unit, _eras(place))
            table = np.hstack([nameless, np.vstack(features[index])])
            count, size = early.sizes, whole.sizes
            learner = Learner(table, nameless.shape[1], count, size, settings.seed, crew)
            fits.append(Fit(histories[index], learner, count, size, np.hstack(published[index])))
            progress.advance(status="trees")
    return fits


def _eras(place: np.ndarray) -> np.ndarray:
    """Coarse, so that the level handed on to new cascades rests on many old ones."""
    eras = int(np.clip(len(place) // _CASCADES_PER_ERA, 1, _MAX_ERAS))
    return np.ceil(place * eras) / eras


def _history(past: Events, place: np.ndarray, window: float, model: Model) -> NodeHistory:
    return NodeHistory(fit_effects(past, place, window), fit_vectors(model, past, place, window))


def _embed(events: Events, settings: Settings, crew: Crew) -> Model:
    if not events.delay.any():  # The pairwise model has nothing to learn from, and would refuse.
        settings = replace(settings, model="cascade")
    if settings.model == "cascade":
        return crew.together(_train, settings, private=events.as_data())
    # On several threads it would differ from run to run.
    return _train(
        World(), events.as_data(), replace(settings, threads=1, epochs=settings.epochs or 30)
    )


def _train(world: World, data: CascadeData, settings: Settings) -> Model:
    estimator = {"cascade": CascadeEmbedding, "pairwise": PairwiseEmbedding}[settings.model]
    options = {name: getattr(settings, name) for name in ("dim", "epochs", "threads", "seed")}
    return estimator(**options).fit(data, comm=world).model_
