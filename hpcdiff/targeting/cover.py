"""Greedy cover of sets that lie on many ranks.

Only a shortlist's counts cross the ranks at each pick. When a node outside it could be better,
the list is drawn up again, so the picks are those of a search over all nodes.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hpcdiff._ext.cover import Shortlist, tally
from hpcdiff.targeting.reverse_sets import Chunk, Collection, uncovered

_SLACK = 1 + 1e-9  # 0.1 + 0.2 must fit a budget of 0.3.
_TIE = 1e-7  # Far less than one set.


@dataclass(frozen=True)
class Market:
    """What may be bought. Picking k nodes is spending k on nodes that cost 1."""

    cost: np.ndarray  # infinite for all but the candidates
    budget: float
    strength: np.ndarray  # a guess at each node's influence, up to a factor

    @cached_property
    def cheapness(self) -> np.ndarray:
        return 1 / self.cost.astype(np.float32)

    @cached_property
    def cheapest(self) -> float:
        return float(self.cost.min())

    @cached_property
    def is_flat(self) -> bool:
        return np.count_nonzero(self.cost == self.cheapest) == self.candidates

    @cached_property
    def candidates(self) -> int:
        return int(np.count_nonzero(self.cost < np.inf))

    @cached_property
    def most_picks(self) -> int:
        if self.is_flat:
            return min(int(self.budget * _SLACK / self.cheapest), self.candidates)
        return int(np.searchsorted(np.sort(self.cost).cumsum(), self.budget * _SLACK, "right"))

    @cached_property
    def strongest(self) -> np.ndarray:
        """Enough candidates to fill any cover, the strongest for their cost."""
        return largest((self.strength + _TIE) * self.cheapness, 2 * self.most_picks + 30)

    def affordable(self, order: np.ndarray) -> np.ndarray:
        """What the budget buys when nodes are taken in this order."""
        picks, left = [], self.budget * _SLACK
        for node in order:
            if left < self.cheapest:
                break
            if self.cost[node] <= left:
                picks.append(node)
                left -= self.cost[node]
        return np.array(picks, np.int32)


@dataclass
class Cover:
    picks: list[int] = field(default_factory=list)  # after those that are settled
    gains: list[int] = field(default_factory=list)  # in sets
    # For each shortlist: at some steps the sets covered and the counts; then the costs, and the
    # most sets for its cost of any node outside.
    steps: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = field(default_factory=list)
    alone: bool = False  # one dear node beat all the rest, and the settled picks too

    def ceiling(self, market: Market) -> float:
        """No affordable nodes cover more sets: gains only shrink, so fill a knapsack with them."""
        bounds = []
        for covered, count, cost, outside in self.steps:
            # Any price of a set above `outside` gives a bound; that of the last one packed is best.
            if market.is_flat:
                last = min(int(np.ceil(market.budget / market.cheapest)), len(cost))
                rate = np.partition(count, -last)[:, -last] / market.cheapest
            else:
                order = np.argsort(-count / cost)
                packed = (cost[order].cumsum(axis=1) < market.budget).sum(axis=1)
                rows = np.arange(len(count))
                slot = order[rows, np.minimum(packed, len(cost) - 1)]
                rate = count[rows, slot] / cost[slot] * (packed < len(cost))
            rate = np.maximum(rate, outside)
            surplus = np.maximum(count - rate[:, None] * cost, 0).sum(axis=1)
            bounds.append((covered + market.budget * rate + surplus).min())
        return float(min(bounds))


def largest(score: np.ndarray, count: int) -> np.ndarray:
    """The places of the largest positive scores, and the earliest among equals, in no order."""
    columns, floor = 4 * count, 0
    if len(score) > 4 * columns:  # One quick pass rules out most.
        tops = score[: len(score) // columns * columns].reshape(-1, columns).max(axis=0)
        floor = np.partition(tops, -count)[-count]
    (places,) = (score >= floor if floor > 0 else score > 0).nonzero()
    if len(places) <= count:
        return places
    score = score[places]
    least = np.partition(score, -count)[-count]
    return np.concatenate([places[score > least], places[score == least]])[:count]


def greedy_cover(sets: Collection, market: Market) -> Cover:
    cover, chunks, world = Cover(), sets.chunks, sets.world
    left = market.budget * _SLACK - market.cost[sets.settled].sum()
    covered, single = sets.covered, (0, 0)
    fresh: list[int] = []
    while left >= market.cheapest:
        if fresh:
            chunks = uncovered(chunks, fresh, sets.nodes)[0]
        own = _counts(chunks, sets.nodes)
        count = world.sum(own)
        if not fresh and not market.is_flat:
            best = int(np.argmax(count * (market.cheapness > 0)))
            single = int(count[best]), best
        nodes, rival, outside = _shortlist(count, market, left, sets.settled + cover.picks)
        if not len(nodes):
            break
        cost, strength = market.cost[nodes], market.strength[nodes].astype(np.float64)
        slot_of = np.full(sets.nodes, -1, np.int32)
        slot_of[nodes] = np.arange(len(nodes))
        panel = slot_of[market.strongest]
        value = _trust(count[nodes], strength, panel[panel >= 0]) / cost * (1 + 1e-12 * strength)
        listed = Shortlist(chunks, slot_of, own[nodes])
        slots, gains, counts = listed.pick(world.sum, value, cost, left, rival)
        running = np.cumsum([covered, *gains])
        cover.steps.append((running[list(counts)], np.array(list(counts.values())), cost, outside))
        fresh = nodes[slots].tolist()
        cover.picks += fresh
        cover.gains += gains
        left, covered = left - cost[slots].sum(), running[-1]
    if single[0] > covered:
        return Cover([single[1]], [single[0]], cover.steps, alone=True)
    return cover


def _counts(chunks: list[Chunk], nodes: int) -> np.ndarray:
    count = np.zeros(nodes, np.int32)
    for members, _ in chunks:
        tally(members, count)
    return count


def _shortlist(
    count: np.ndarray, market: Market, left: float, taken: list[int]
) -> tuple[np.ndarray, float, float]:
    """Nodes, and the most sets for its cost outside them: if affordable, and at any cost."""
    ratio = np.multiply(count, market.cheapness, dtype=np.float32)
    score = ratio if market.is_flat else ratio * (market.cost <= left)
    listed = np.zeros(len(count), bool)
    listed[largest(score, 12 * market.most_picks + 400)] = listed[market.strongest] = True
    listed[taken] = False
    (nodes,) = listed.nonzero()
    nodes = nodes[market.cost[nodes] <= left]
    ratio[nodes] = score[nodes] = 0
    # Rounding to float32 must neither lower a bound nor make a tie look like a better rival.
    rival, outside = float(score.max()) * (1 - 1e-6), float(ratio.max()) * (1 + 1e-6)
    return nodes, rival, outside


def _trust(seen: np.ndarray, strength: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """A factor that moves each count towards what the node's strength predicts.

    Greedy picks favour lucky counts. The `panel` of the strongest was chosen without the sets,
    so its scatter beyond Poisson's shows how much a count says that strength does not.
    """
    observed, predictor = seen[panel], strength[panel]
    if observed.sum() <= 0.6 * np.sort(seen)[-len(panel) :].sum() or predictor.min() <= 0:
        return np.ones(len(seen))
    rate = observed.sum() / predictor.sum()
    expected = rate * predictor
    scatter = np.mean((observed - expected) ** 2 / expected) - 1
    variation = max(scatter / expected.mean(), 0.002)  # of the truth about the prediction, squared
    prior = rate * strength
    posterior = prior * (1 + variation * seen) / (1 + variation * prior)
    # A count far from the prediction is believed, and so in the end is any.
    reach = 2.5 * np.sqrt(seen)
    moved = np.clip(posterior, np.maximum(seen - reach, seen / 4), seen + reach)
    return (moved + _TIE) / (seen + _TIE)
