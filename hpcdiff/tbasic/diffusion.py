"""From a topic's first users to runs of its spread, on the AsIC runner."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.tbasic import arc_probabilities, count_in_bins
from hpcdiff.errors import require
from hpcdiff.memory import require_memory
from hpcdiff.simulation.graph import Graph
from hpcdiff.simulation.model import Batch
from hpcdiff.simulation.spread import Spread
from hpcdiff.tbasic.attributes import DAY, HOUR, SLOT_HOURS, History, Profiles, slot_of
from hpcdiff.tbasic.corpus import Corpus
from hpcdiff.tbasic.model import Fitted
from hpcdiff.tbasic.settings import MOST_BINS, seconds

_LARGEST_LOGIT = 200  # The product of three odds stays finite.


@dataclass(frozen=True)
class Outset:
    """All that a forecast knows of its topic. Times are in seconds."""

    start: float
    user: np.ndarray
    time: np.ndarray
    known_until: float  # nobody else adopted before this
    post_time: np.ndarray  # the posts seen until then


def observe(corpus: Corpus, posts: np.ndarray, period: float, most_users: int | None) -> Outset:
    """The first users among a topic's posts: those within `period`, up to `most_users`."""
    time = corpus.time[posts]
    seen = np.searchsorted(time - time[0], period)
    known_until = min(time[0] + period, corpus.time[-1])
    first = np.sort(np.unique(corpus.user[posts[:seen]], return_index=True)[1])
    if most_users is not None and len(first) >= most_users:
        first = first[:most_users]
        seen, known_until = first[-1] + 1, time[first[-1]]
    return Outset(time[0], corpus.user[posts[first]], time[first], known_until, time[:seen])


@dataclass(frozen=True)
class Bins:
    """They count from the topic's start."""

    width: float  # seconds
    count: int

    @classmethod
    def of(cls, fitted: Fitted) -> "Bins":
        width = seconds(fitted.settings["bin"])
        count = math.ceil(seconds(fitted.settings["horizon"]) / width - 1e-9)
        require(count <= MOST_BINS, f"the horizon has {count:,} bins; the limit is {MOST_BINS:,}")
        require(count >= 2, "the horizon must be longer than one bin")
        return cls(width, count)

    def tally(self, elapsed: np.ndarray) -> np.ndarray:
        return count_in_bins(np.array([len(elapsed)]), elapsed, 0, self.width, self.count)[0]

    def real_volume(self, corpus: Corpus, posts: np.ndarray, start: float) -> np.ndarray:
        """Posts in the first bin, and in each later one that is over before the corpus ends."""
        whole = max(1, math.floor((corpus.time[-1] - start) / self.width))
        return self.tally(corpus.time[posts] - start)[:whole].astype(np.float64)


def _odds_against(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.clip(logit, -_LARGEST_LOGIT, _LARGEST_LOGIT, out=logit), out=logit)


def edge_probabilities(graph: Graph, everyone: Profiles, weights: np.ndarray) -> np.ndarray:
    """The regression's probability, as [slot, arc]."""
    intercept, sender, receiver, homogeneity = weights[0], weights[1:7], weights[7:13], weights[13]
    ends = []
    for (*personal, by_slot, _), constant in (sender, intercept), (receiver, 0):
        logit = everyone.by_slot * by_slot
        logit += (everyone.personal @ personal + constant)[:, None]
        ends.append(_odds_against(logit))
    jaccard, ties = everyone.compare(graph.offset, graph.target)
    by_ties = _odds_against(np.array([0, sender[-1], receiver[-1], sender[-1] + receiver[-1]]))
    return arc_probabilities(graph.offset, graph.target, *ends, jaccard, homogeneity, ties, by_ties)


class TopicSpread:
    """A Runner. Its table "new" and its total "curve" count adoptions in each bin.

    The table leaves the first users out; the total and the scalar `size` count them.
    """

    def __init__(
        self, graph: Graph, history: History, topic: int, outset: Outset, fitted: Fitted
    ) -> None:
        require_memory(80 * graph.arcs + 400 * graph.nodes, "a forecast", "use --around")
        self.outset, self.bins, self.adjustment = outset, Bins.of(fitted), fitted.adjustment
        span = self.bins.width * self.bins.count
        require(
            outset.known_until < outset.start + span, "the horizon ends within what is observed"
        )
        everyone = history.profiles(np.arange(graph.nodes, dtype=np.int32), topic, outset.start)
        probability = edge_probabilities(graph, everyone, fitted.weights)
        delay = (fitted.delay_scale * (1 - everyone.activity))[graph.target]
        exponential = fitted.settings["delays"] == "exponential"
        queued = _condition(graph, outset, probability, delay, exponential)
        self._start_hour = outset.start % DAY / HOUR  # The runner's clock starts at midnight.
        queued_hours = self._start_hour + (queued - outset.start) / HOUR
        self._queued = self._count(np.array([len(queued)]), queued_hours)
        self.spread = Spread(
            graph,
            probability,
            slot_length=SLOT_HOURS,
            delay=delay if graph.arcs else 0.0,
            exponential=exponential,
            horizon=self._start_hour + span / HOUR,
            starters=outset.user,
            start_times=queued_hours,
        )

    def elapsed(self, hours: np.ndarray) -> np.ndarray:
        """The runner's times as seconds since the topic's start."""
        return (hours - self._start_hour) * HOUR

    def _count(self, sizes: np.ndarray, hours: np.ndarray) -> np.ndarray:
        return count_in_bins(
            sizes, hours, self._start_hour, self.bins.width / HOUR, self.bins.count
        )

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        runs = self.spread(key, first, count, ["cascades"])
        new = self._count(runs.scalars["size"], runs.tables["cascades"]["time"]) - self._queued
        adopters = new + self.bins.tally(self.outset.time - self.outset.start)
        scalars = {
            "size": adopters.sum(axis=1),
            "posts": len(self.outset.post_time) + self.adjustment * new.sum(axis=1),
            "peak_bin": adopters.argmax(axis=1) + 1,
        }
        batch = Batch(scalars)
        if "new" in record:
            run, place = np.indices(new.shape).reshape(2, -1)
            batch.tables["new"] = {"run": first + run, "bin": place + 1, "adopters": new.ravel()}
        if "curve" in record:
            batch.totals["curve"] = np.array([adopters.sum(axis=0), (adopters**2).sum(axis=0)])
        return batch


def _condition(
    graph: Graph, outset: Outset, probability: np.ndarray, delay: np.ndarray, exponential: bool
) -> np.ndarray:
    """Use the knowledge that no attempt of the first users won anyone else before `known_until`.

    Changes their arcs' probabilities in place, and returns when to queue them.
    """
    degree = graph.offset[outset.user + 1] - graph.offset[outset.user]
    arcs = (graph.offset[outset.user] - np.cumsum(degree) + degree).repeat(degree)
    arcs += np.arange(len(arcs))
    waited = ((outset.known_until - outset.time) / HOUR).repeat(degree)
    if not exponential:
        probability[:, arcs[delay[arcs] < waited]] = 0
        return outset.time
    # An exponential wait has no memory, so what is still under way starts afresh.
    chance = probability[slot_of(outset.time).repeat(degree), arcs]
    pending = chance * np.exp(-waited / np.maximum(delay[arcs], 1e-12))
    probability[:, arcs] = pending / np.maximum(1 - chance + pending, 1e-300)
    return np.full(len(outset.time), outset.known_until)
