"""From a topic's first users to runs of its spread, on the AsIC runner."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from hpcdiff._ext.tbasic import arc_probabilities, count_in_bins
from hpcdiff.errors import require
from hpcdiff.graphs.graph import Graph
from hpcdiff.memory import require_memory
from hpcdiff.simulation.model import Batch
from hpcdiff.spread.cascades import Spread
from hpcdiff.tbasic.attributes import DAY, HOUR, SLOT_HOURS, History, Profiles, slot_of
from hpcdiff.tbasic.corpus import Corpus, offsets_of
from hpcdiff.tbasic.model import Fitted
from hpcdiff.tbasic.settings import MOST_BINS, seconds

_LARGEST_LOGIT = 200  # The product of three odds stays finite.
_SHARE_FOR_PARTS = 0.2  # of the cost of setting up the whole graph
# Costs, in that of one arc of the whole graph. Nearly every arc of a part brings a new user.
_USER_COST, _PART_ARC_COST, _SET_UP_COST = 5, 12, 5000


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
    def of(cls, fitted: Fitted) -> Bins:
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
        # Not BLAS, whose rounding depends on a row's place.
        terms = map(np.multiply, everyone.personal.T, personal, strict=True)
        logit += sum(terms, np.array(constant))[:, None]
        ends.append(_odds_against(logit))
    jaccard, ties = everyone.compare(graph.offset, graph.target)
    by_ties = _odds_against(np.array([0, sender[-1], receiver[-1], sender[-1] + receiver[-1]]))
    return arc_probabilities(graph.offset, graph.target, *ends, jaccard, homogeneity, ties, by_ties)


class TopicSpread:
    """A Runner. Its table "new" and its total "curve" count adoptions in each bin.

    The table leaves the first users out; the total and the scalar `size` count them.

    A small topic tries few of a large graph's arcs. So runs start on the first users' arcs alone,
    and are repeated with those of all whom they reached, until they reach nobody new. That gives
    exactly the whole graph's result, and the whole graph takes over once it would be cheaper.
    """

    def __init__(
        self, graph: Graph, history: History, topic: int, outset: Outset, fitted: Fitted
    ) -> None:
        require_memory(80 * graph.arcs + 400 * graph.nodes, "a forecast", "use --around")
        self.outset, self.bins, self.adjustment = outset, Bins.of(fitted), fitted.adjustment
        self._span = self.bins.width * self.bins.count
        require(
            outset.known_until < outset.start + self._span,
            "the horizon ends within what is observed",
        )
        self._graph, self._history, self._topic, self._fitted = graph, history, topic, fitted
        self._start_hour = outset.start % DAY / HOUR  # The runner's clock starts at midnight.
        self._exponential = fitted.settings["delays"] == "exponential"
        # An exponential wait has no memory, so what is still under way starts afresh.
        queued = np.full(len(outset.time), outset.known_until) if self._exponential else outset.time
        self._queued_hours = self._start_hour + (queued - outset.start) / HOUR
        self._queued = self._count(np.array([len(queued)]), self._queued_hours)
        self._budget = _SHARE_FOR_PARTS * (graph.arcs + _USER_COST * graph.nodes)
        self._cover(np.unique(outset.user))

    def _cover(self, senders: np.ndarray) -> None:
        """Set up the arcs of `senders`, or all arcs."""
        graph = self._graph
        degree = graph.offset[senders + 1] - graph.offset[senders]
        self._budget -= _SET_UP_COST + _PART_ARC_COST * degree.sum()
        if self._budget < 0:
            self._users, self._sends = np.arange(graph.nodes, dtype=np.int32), None
        else:
            graph, self._users, self._sends = _part(graph, senders)
        outset = replace(self.outset, user=np.searchsorted(self._users, self.outset.user))
        profiles = self._history.profiles(self._users, self._topic, outset.start)
        probability = edge_probabilities(graph, profiles, self._fitted.weights)
        delay = (self._fitted.delay_scale * (1 - profiles.activity))[graph.target]
        _condition(graph, outset, probability, delay, self._exponential)
        self._spread = Spread(
            graph,
            probability,
            slot_length=SLOT_HOURS,
            delay=delay if graph.arcs else 0.0,
            exponential=self._exponential,
            horizon=self._start_hour + self._span / HOUR,
            starters=outset.user,
            start_times=self._queued_hours,
            scale=(self._graph.arcs, self._fitted.delay_scale),
        )

    def adoptions(self, key: int, first: int, count: int) -> tuple[np.ndarray, ...]:
        """The sizes of up to `count` runs, and who adopted when on the runner's clock."""
        while True:
            runs = self._spread(key, first, count, ["cascades"])
            _, node, hours = runs.tables["cascades"].values()
            if self._sends is None:
                return runs.scalars["size"], node, hours
            if self._sends[node].all():
                return runs.scalars["size"], self._users[node], hours
            self._budget -= len(node)
            self._sends[node] = True
            self._cover(self._users[self._sends])

    def elapsed(self, hours: np.ndarray) -> np.ndarray:
        """The runner's times as seconds since the topic's start."""
        return (hours - self._start_hour) * HOUR

    def _count(self, sizes: np.ndarray, hours: np.ndarray) -> np.ndarray:
        return count_in_bins(
            sizes, hours, self._start_hour, self.bins.width / HOUR, self.bins.count
        )

    def __call__(self, key: int, first: int, count: int, record: Collection[str]) -> Batch:
        sizes, _, hours = self.adoptions(key, first, count)
        new = self._count(sizes, hours) - self._queued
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


def _part(graph: Graph, senders: np.ndarray) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The graph of these senders' arcs, each of its nodes' user, and whether it is a sender."""
    degree, arcs = graph.arcs_from(senders)
    users, ends = np.unique(np.append(senders, graph.target[arcs]), return_inverse=True)
    own, target = np.split(ends.astype(np.int32), [len(senders)])
    sends = np.zeros(len(users), bool)
    sends[own] = True
    offset = offsets_of(own.repeat(degree), len(users))
    return Graph(len(users), offset, target, directed=True), users.astype(np.int32), sends


def _condition(
    graph: Graph, outset: Outset, probability: np.ndarray, delay: np.ndarray, exponential: bool
) -> None:
    """Use the knowledge that no attempt of the first users won anyone else before `known_until`.

    Changes their arcs' probabilities in place.
    """
    degree, arcs = graph.arcs_from(outset.user)
    waited = ((outset.known_until - outset.time) / HOUR).repeat(degree)
    if exponential:
        chance = probability[slot_of(outset.time).repeat(degree), arcs]
        pending = chance * np.exp(-waited / np.maximum(delay[arcs], 1e-12))
        probability[:, arcs] = pending / np.maximum(1 - chance + pending, 1e-300)
    else:
        probability[:, arcs[delay[arcs] < waited]] = 0
