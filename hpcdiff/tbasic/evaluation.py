"""Forecasts of held-out topics, scored against the 1-time-lag predictor."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcdiff.aliases import Columns, Figure, PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import Parameter, completed, split_options
from hpcdiff.plots.figure import new_figure
from hpcdiff.progress import Progress
from hpcdiff.report import Report
from hpcdiff.simulation.plan import RUNS
from hpcdiff.tbasic import scores
from hpcdiff.tbasic.attributes import History
from hpcdiff.tbasic.corpus import Corpus, FollowSource, PostSource, read_corpus
from hpcdiff.tbasic.diffusion import Bins
from hpcdiff.tbasic.forecast import Forecast, observed_case
from hpcdiff.tbasic.model import Fitted
from hpcdiff.tbasic.settings import FIT, READING, seconds
from hpcdiff.tbasic.text import folded
from hpcdiff.tbasic.topics import Topics, TopicSource, posted_topics
from hpcdiff.tbasic.training import fit_topics

_MOST_PANELS = 6
_SHARE = Parameter("test_share", float, 0.3, "", above=0, high=0.99)


@dataclass(frozen=True)
class Evaluation:
    fitted: Fitted  # on the training topics alone
    forecasts: list[Forecast]  # of the test topics
    mean_curve: np.ndarray  # of the training topics

    def rivals(self, forecast: Forecast) -> Columns:
        """Every forecast that is scored, for the bins that have a real volume."""
        curves = {
            "tbasic": forecast.volume,
            "tbasic_unadjusted": forecast.adopters,
            "zero": np.zeros_like(self.mean_curve),
            "mean_curve": self.mean_curve,
            "scaled_mean_curve": self.mean_curve * forecast.real[0] / self.mean_curve[0],
            "lag": scores.lagged(forecast.real),
        }
        return {name: curve[: len(forecast.real)] for name, curve in curves.items()}

    @public
    def topics(self, rival: str = "tbasic") -> dict[str, Any]:
        """The table of each test topic's errors and gains."""
        pairs = [(self.rivals(each)[rival], each.real) for each in self.forecasts]
        errors, gains = (
            np.array([of(*pair) for pair in pairs]) for of in (scores.errors, scores.gains)
        )
        return {
            "topic": [each.topic for each in self.forecasts],
            "first_users": [each.first_users for each in self.forecasts],
            "posts": [int(each.real.sum()) for each in self.forecasts],
            "error_volume": errors[:, 0],
            "error_dynamics": errors[:, 1],
            "gain_volume": gains[:, 0],
            "gain_dynamics": gains[:, 1],
            "gain_overall": gains.mean(axis=1),
        }

    @property
    def report(self) -> Report:
        """Gains are fractions: 0.3 is 30%."""
        rows = {}
        tables = {rival: self.topics(rival) for rival in self.rivals(self.forecasts[0])}
        for rival, table in tables.items():
            rows[rival] = {
                **scores.mean_gains(table["gain_volume"], table["gain_dynamics"]),
                **{f"error_{m}": scores.defined_mean(table[f"error_{m}"]) for m in scores.MEASURES},
            }
        own, fit = tables["tbasic"], self.fitted.report
        kept = "precision_social", "precision_all", "delay_scale_hours", "delays", "adjustment"
        return Report(
            rows["tbasic"],
            **{f"best_on_{measure}": _best(rows, f"gain_{measure}") for measure in scores.MEASURES},
            forecasts=[{"forecast": rival, **row} for rival, row in rows.items()],
            training_topics=fit["topics"],
            test_topics=len(self.forecasts),
            **{f"scored_on_{m}": int(np.isfinite(own[f"gain_{m}"]).sum()) for m in scores.MEASURES},
            **fit("bin", "horizon", *kept, "users_absent_from_graph"),
        )

    @public
    def plot(self, path: PathLike | None = None) -> Figure:
        """The scored bins of test topics at even steps from the best overall gain to the worst."""
        gain = self.topics()["gain_overall"]
        ranked = np.argsort(-gain, kind="stable")[: max(1, np.isfinite(gain).sum())]
        steps = np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_PANELS))
        shown = ranked[steps.round().astype(int)]
        with new_figure(path, len(shown), size=(4.4, 3.3)) as (figure, panels):
            for axes, topic in zip(panels, shown, strict=True):
                score = f"gain {gain[topic]:.0%}" if np.isfinite(gain[topic]) else "no gain defined"
                self.forecasts[topic].draw(axes, 1, f": {score}")
            panels[0].legend(fontsize="small")
            if len(shown) < len(gain):
                figure.suptitle(f"{len(shown)} of {len(gain)} test topics, from best to worst")
        return figure


def _best(rows: dict[str, dict[str, float]], score: str) -> str | None:
    defined = [rival for rival, row in rows.items() if not math.isnan(row[score])]
    return max(defined, key=lambda rival: rows[rival][score], default=None)


@public
def evaluate_tbasic(
    posts: PostSource,
    follows: FollowSource = None,
    *,
    topics: TopicSource = None,
    test: Iterable[str] | None = None,
    test_share: float = 0.3,
    runs: int = 200,
    seed: int = 0,
    progress: bool = False,
    comm: Comm = None,
    **options: object,
) -> Evaluation:
    """Fit on some topics and forecast the rest: those named in `test`, or else the latest.

    `options` are those of TBasic and of read_corpus. The ranks share out the test topics.
    """
    with joined(comm) as world:
        reading, given = split_options(options, READING, FIT)
        settings, runs, share = (
            completed(FIT, given),
            RUNS.checked(runs),
            _SHARE.checked(test_share),
        )

        def train() -> tuple[Corpus, History, list[int], Fitted, np.ndarray]:
            corpus = read_corpus(posts, follows, **reading).with_follows()
            found = posted_topics(corpus, topics, settings["match"])
            tested = _test_topics(corpus, found, test, share)
            visible = np.ones(len(corpus.user), bool)
            visible[found.post[np.isin(found.topic_of_posts(), tested)]] = False
            training = found.within(visible)
            require(len(training), "no topic is left to train on; hold out fewer")
            fitted = fit_topics(corpus, training, settings, seed, visible)
            history = History(corpus, found, seconds(settings["history"]))
            mean_curve = _mean_curve(corpus, training, fitted)
            return corpus.without_text(), history, tested, fitted, mean_curve

        corpus, history, tested, fitted, mean_curve = world.on_root(train)
        own, made = tested[world.rank :: world.size], []
        with Progress("topics", len(own), progress and world.is_root) as shown:
            for topic in own:
                made.append(observed_case(corpus, history, topic, fitted).forecast(runs, seed))
                shown.advance()
        shares = world.allgather(made)
        forecasts = [shares[i % world.size][i // world.size] for i in range(len(tested))]
        require(
            any(forecast.real[1:].any() for forecast in forecasts),
            "no test topic has posts in a whole bin after its first, so there is nothing to "
            "score; use a narrower --bin",
        )
    return Evaluation(fitted, forecasts, mean_curve)


def _test_topics(
    corpus: Corpus, topics: Topics, names: Iterable[str] | None, share: float
) -> list[int]:
    require(len(topics) >= 2, "evaluation needs at least two topics: one to train on, one to test")
    if names is None:
        count = min(len(topics) - 1, max(1, round(share * len(topics))))
        return np.argsort(topics.starts(corpus), kind="stable")[-count:].tolist()
    number = {folded(name): topic for topic, name in enumerate(topics.names)}
    wanted = Parameter("test", list, None, "").checked(names)
    for name in wanted:
        require(folded(name) in number, f"test topic {name!r} has no posts")
    return list(dict.fromkeys(number[folded(name)] for name in wanted))


def _mean_curve(corpus: Corpus, topics: Topics, fitted: Fitted) -> np.ndarray:
    bins, starts = Bins.of(fitted), topics.starts(corpus)
    posts = bins.tally(topics.elapsed(corpus))
    begun = np.searchsorted(
        np.sort(starts), corpus.time[-1] - bins.width * np.arange(bins.count), "right"
    )
    return posts / np.maximum(begun, 1)
