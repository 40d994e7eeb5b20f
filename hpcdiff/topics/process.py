"""Topics that compete for attention: each tweet copies a fresh topic or a neighbour's tweet."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpcdiff._ext.topics import GROUP, Timeline
from hpcdiff.aliases import ArrayLike, Columns
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.padding import padded_rows
from hpcdiff.memory import require_memory
from hpcdiff.rng import generator, stream_key
from hpcdiff.simulation.model import Batch
from hpcdiff.topics.cells import MOST_TWEETS, Cells

REGIMES = "sub-viral", "mixed", "viral", "super-viral"

_BYTES_PER_TWEET, _BYTES_PER_TOPIC = 32, 100
_LONGEST_MEMORY = 10_000  # tweets in a user's list that still carry weight


@dataclass(frozen=True)
class Tweets:
    """One run, in order of time. Topics are numbered in order of birth."""

    user: np.ndarray
    topic: np.ndarray
    time: np.ndarray
    birth: np.ndarray
    measured: range  # the topics born between the warm-up and the cool-down
    mean_weight: float  # that a user sees, after the warm-up
    global_share: float  # of the tweets after the warm-up


class Topics:
    """The model's Runner. A call does one run, since a run may fill the memory."""

    def __init__(self, graph: Graph, values: Mapping[str, Any]) -> None:
        self._graph, self._values = graph, values
        duration, warm_up, cool_down = values["duration"], values["warm_up"], values["cool_down"]
        self._from = duration / 6 if warm_up is None else warm_up
        self._until = duration - (duration / 60 if cool_down is None else cool_down)
        require(self._from < self._until, "warm_up and cool_down leave nothing of the duration")
        require(
            values["tweet_rate"] <= _LONGEST_MEMORY * values["local_decay"],
            f"local_decay must be at least tweet_rate / {_LONGEST_MEMORY:,}",
        )
        tweets = graph.nodes * values["tweet_rate"] * duration
        topics = values["topic_rate"] * duration
        cure = "use fewer users, lower rates or a shorter duration"
        work = f"a run of {tweets:,.0f} tweets on {topics:,.0f} topics"
        require(max(tweets, topics) <= MOST_TWEETS, f"{work} passes {MOST_TWEETS:,}; {cure}")
        needed = _BYTES_PER_TWEET * tweets + _BYTES_PER_TOPIC * topics + 10 * graph.arcs
        require_memory(needed, work, cure)
        fastest = max(values["global_decay"], values["local_decay"], 1 / values["bin"])
        require(fastest * duration <= 1e10, "a decay or the bin is too brief for this duration")

    @cached_property
    def _followed(self) -> tuple[np.ndarray, np.ndarray]:
        return padded_rows(self._graph.stored().reversed(), GROUP)

    def tweets(self, key: int, run: int) -> Tweets:
        values, rng = self._values, generator(key >> 1, "times", run)
        birth = np.append(0.0, _poisson_times(values["topic_rate"], values["duration"], rng))
        time = _poisson_times(self._graph.nodes * values["tweet_rate"], values["duration"], rng)
        log_global = np.logaddexp.accumulate(values["global_decay"] * birth)
        log_global += math.log(values["global_weight"] / values["local_weight"])
        decays = values["global_decay"], values["local_decay"]
        timeline = Timeline(*self._followed, np.append(birth, np.inf), log_global, *decays)
        user, entries = np.empty(len(time), np.int32), np.empty((len(time), 3), np.int32)
        if len(time):
            timeline.run(stream_key(key >> 1, "choices", run), time, self._from, user, entries)
        warm = len(time) - np.searchsorted(time, self._from) or math.nan
        measured = range(*np.searchsorted(birth, [self._from, self._until]))
        weight = values["local_weight"] * timeline.weight_seen / warm
        return Tweets(
            user, entries[:, 0], time, birth, measured, weight, timeline.global_picks / warm
        )

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        run, width = self.tweets(key, first), self._values["bin"]
        cells = Cells.gather(run.user, run.topic, run.time, width)
        # A topic of the warm-up may still hold everyone, and that is not sub-viral.
        busiest = cells.users[cells.time + width > self._from].max(initial=0)
        cells = cells.of_topics(run.measured)
        topics = {"topic": cells.topics, "birth": run.birth[cells.topics], **cells.measures()}
        tables = {"topics": topics}
        if "evolution" in record:
            tables["evolution"] = {
                "topic": cells.spread_over_cells(cells.topics),
                "time": cells.time,
                "users": cells.users,
                "tweets": cells.tweets,
            }
        if "tweets" in record:
            tables["tweets"] = {"user": run.user, "topic": run.topic.copy(), "time": run.time}
        # A tenth of all users when each tweets once a bin, and in step with activity otherwise.
        large = 0.1 * self._graph.nodes * math.expm1(-self._values["tweet_rate"] * width)
        scalars = {
            **_summary(topics, len(run.measured), busiest, large / math.expm1(-1)),
            "tweets": len(run.time),
            "global_share": run.global_share,
            "mean_weight": run.mean_weight,
        }
        return Batch(
            {name: np.array([value]) for name, value in scalars.items()},
            {
                name: {"run": np.full(len(table["topic"]), first), **table}
                for name, table in tables.items()
                if name in record
            },
        )


def _poisson_times(rate: float, duration: float, rng: np.random.Generator) -> np.ndarray:
    """Given their number, the times are sorted uniform draws: scaled sums of exponential gaps."""
    times = rng.standard_exponential(rng.poisson(rate * duration) + 1)
    np.cumsum(times, out=times)
    times *= duration / times[-1]
    return times[:-1]


def _summary(topics: Columns, born: int, busiest: int, large_peak: float) -> dict[str, ArrayLike]:
    adopted = len(topics["peak"])
    peak, spread, lifetime = (
        topics[name] if adopted else np.zeros(1, np.int64)
        for name in ("peak", "spread", "lifetime")
    )
    top, median = peak.max(), np.median(peak)
    if busiest < large_peak:
        regime = "sub-viral"
    elif median >= large_peak:
        regime = "super-viral"
    else:
        regime = "viral" if busiest >= 10 * median else "mixed"
    return {
        "regime": REGIMES.index(regime),
        "top_peak": top,
        "median_peak": median,
        "peak_ratio": top / median if adopted else math.nan,
        "large_share": np.sum(peak >= large_peak) / max(born, 1),
        "top_spread": spread.max(),
        "median_spread": np.median(spread),
        "top_lifetime": lifetime.max(),
        "median_lifetime": np.median(lifetime),
        "topics_born": born,
        "topics_adopted": adopted,
    }


def mean_share(age: ArrayLike, degree: float, values: Mapping[str, float]) -> np.ndarray:
    alpha, beta = values["global_decay"], values["local_decay"]
    age = np.asarray(age, np.float64)
    global_total = values["topic_rate"] * values["global_weight"] / alpha
    total = global_total + degree * values["tweet_rate"] * values["local_weight"] / beta
    loss = beta * global_total / total
    since = np.maximum(age, 0)
    # (e^(-αt) - e^(-loss t)) / (loss - α), in a form that holds as the two rates meet.
    gap = abs(loss - alpha)
    echo = np.exp(-min(loss, alpha) * since) * (-np.expm1(-gap * since) / gap if gap else since)
    share = values["global_weight"] / total * (np.exp(-alpha * since) + (beta - loss) * echo)
    return np.where(age < 0, 0.0, share)
