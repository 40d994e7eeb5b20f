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
        return (1 / self.cost).astype(np.float32)

    @cached_property
    def cheapest(self) -> float:
        return float(self.cost.min())

    @cached_property
    def is_flat(self) -> bool:
        return bool(self.cost.max(where=self.cost < np.inf, initial=0) == self.cheapest)

    @cached_property
    def most_picks(self) -> int:
        if self.is_flat:
            return min(int(self.budget * _SLACK / self.cheapest), np.count_nonzero(self.cheapness))
        return int(np.searchsorted(np.sort(self.cost).cumsum(), self.budget * _SLACK, "right"))

    @cached_property
    def strongest(self) -> np.ndarray:
        """Enough candidates to fill any cover, the strongest for their cost first."""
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
    # At some steps: the sets covered, the shortlist's counts and costs, and the best ratio outside.
    steps: list[tuple[int, np.ndarray, np.ndarray, float]] = field(default_factory=list)
    alone: bool = False  # one dear node beat all the rest, and the settled picks too

    def ceiling(self, budget: float) -> float:
        """No affordable nodes cover more sets: gains only shrink, so fill a knapsack with them."""
        bounds = []
        for covered, count, cost, outside in self.steps:
            ratio = count / cost
            order = np.argsort(-ratio)
            last = np.searchsorted(cost[order].cumsum(), budget)
            rate = max(outside, ratio[order[last]] if last < len(order) else 0)
            bounds.append(covered + budget * rate + np.maximum(count - rate * cost, 0).sum())
        return float(min(bounds))


def largest(score: np.ndarray, count: int) -> np.ndarray:
    """The places of the largest positive scores, the best first, and the earliest among equals."""
    least = np.partition(score, -count)[-count] if count < len(score) else 0
    places = np.flatnonzero(score > least)
    if least > 0:
        places = np.append(places, np.flatnonzero(score == least)[: count - len(places)])
    return places[np.argsort(-score[places], kind="stable")]


def greedy_cover(sets: Collection, market: Market) -> Cover:
    cover, chunks, world = Cover(), sets.chunks, sets.world
    left = market.budget * _SLACK - market.cost[sets.settled].sum()
    covered, fresh, single = sets.covered, 0, (0, 0)
    while left >= market.cheapest:
        if cover.picks:
            chunks = uncovered(chunks, cover.picks[fresh:], sets.nodes)[0]
        own = _counts(chunks, sets.nodes)
        count = world.sum(own)
        if not cover.picks and not market.is_flat:
            best = int(np.argmax(count * (market.cheapness > 0)))
            single = int(count[best]), best
        nodes, rival, outside = _shortlist(count, market, left, sets.settled + cover.picks)
        if not len(nodes):
            break
        cost, own, fresh = market.cost[nodes], own[nodes], len(cover.picks)
        value = _trust(count, nodes, market) / cost
        slot_of = np.full(sets.nodes, -1, np.int32)
        slot_of[nodes] = np.arange(len(nodes))
        listed, count, dearest = Shortlist(chunks, slot_of, own), count[nodes], cost.max()
        while True:
            done = len(cover.picks)
            if left < dearest:
                value[cost > left] = -1
            slot = int(((count + _TIE) * value).argmax())
            is_last = value[slot] < 0 or (done > fresh and count[slot] < rival * cost[slot])
            if is_last or done % max(1, done // 4) == 0:
                cover.steps.append((covered, count.copy(), cost, outside))
            if is_last:
                break
            cover.picks.append(int(nodes[slot]))
            cover.gains.append(int(count[slot]))
            left, covered, value[slot] = left - cost[slot], covered + cover.gains[-1], -1
            listed.cover(slot)
            count = world.sum(own)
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
    """Nodes, the strongest first; the best ratio outside them, if affordable and at any cost."""
    ratio = np.multiply(count, market.cheapness, dtype=np.float32)
    score = ratio if market.is_flat else ratio * (market.cost <= left)
    nodes = np.append(largest(score, 6 * market.most_picks + 200), market.strongest)
    nodes = np.setdiff1d(nodes[market.cost[nodes] <= left], taken)
    ratio[nodes] = score[nodes] = 0
    # Rounding to float32 must neither lower a bound nor make a tie look like a better rival.
    rival, outside = float(score.max()) * (1 - 1e-6), float(ratio.max()) * (1 + 1e-6)
    return nodes[np.argsort(-market.strength[nodes], kind="stable")], rival, outside


def _trust(count: np.ndarray, nodes: np.ndarray, market: Market) -> np.ndarray:
    """A factor that moves each count towards what the node's strength predicts.

    Greedy picks favour lucky counts. The strongest nodes were chosen without a look at the sets,
    so their scatter beyond Poisson's shows how much a count says that strength does not.
    """
    panel, seen = market.strongest, count[nodes].astype(np.float64)
    observed, strength = count[panel], market.strength[panel]
    best = np.sort(seen)[-len(panel) :].sum()
    if observed.sum() <= 0.6 * best or strength.min() <= 0:
        return np.ones(len(nodes))
    rate = observed.sum() / strength.sum()
    expected = rate * strength
    scatter = np.mean((observed - expected) ** 2 / expected) - 1
    variation = max(scatter / expected.mean(), 0.002)  # of the truth about the prediction, squared
    prior = rate * market.strength[nodes]
    posterior = prior * (1 + variation * seen) / (1 + variation * prior)
    # A count far from the prediction is believed, and so in the end is any.
    reach = 2.5 * np.sqrt(seen)
    moved = np.clip(posterior, np.maximum(seen - reach, seen / 4), seen + reach)
    return (moved + _TIE) / (seen + _TIE)
