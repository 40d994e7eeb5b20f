"""Drawing sets until their greedy cover is steady, and provably near the best (after OPIM-C)."""

import math
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.reverse_sets import BATCH
from hpcdiff.errors import require
from hpcdiff.rng import stream_key
from hpcdiff.targeting.cover import Cover, Market, greedy_cover
from hpcdiff.targeting.reverse_sets import Collection, Sampler, whole_batches

_GREEDY = 1 - 1 / math.e
_SIZES = 160  # `whole_batches` has fewer values below 2^40, and each may be looked at once.
_CHECKS = 2  # of each cover
_NOISE = 0.62  # times √ε: the most that the picks' standard errors may sum to, of the spread
_LARGE = 100  # nodes in the mean set
_CLEAR = 12  # sets in a gain that is more than luck


@dataclass(frozen=True)
class Certificate:
    """Spreads are shares of the audience."""

    picks: np.ndarray
    sets: int
    at_least: float  # the picks' spread
    best_at_most: float
    risk: float  # that either is wrong


def certified_picks(sampler: Sampler, market: Market, epsilon: float, seed: int) -> Certificate:
    sets = _first_sets(sampler, market, epsilon, stream_key(seed, "seeds", "choosing"))
    target = (_GREEDY if market.is_flat else _GREEDY / 2) - epsilon
    risk = 1 / max(sampler.nodes, 100)
    surprise, checked = math.log((1 + _CHECKS) * _SIZES / risk), 0
    while True:
        cover = greedy_cover(sets, market)
        picks = cover.picks if cover.alone else sets.settled + cover.picks
        covered = sum(cover.gains) + (0 if cover.alone else sets.covered)
        hopeless = not covered and len(sets) > 100 * sampler.nodes + 10**6
        require(not hopeless, "the candidates reach next to none of the audience")
        noise = sum(map(math.sqrt, cover.gains)) / covered if covered else math.inf
        growth = noise**2 / (_NOISE**2 * epsilon)
        if growth <= 1.2:
            best = min(1.0, _upper(cover.ceiling(market), surprise) / len(sets))
            share, growth = covered * (1 - noise) / len(sets), 1.3
            for check in range(_CHECKS):
                # Fresh sets stop at the first pick, and just enough are drawn to clear the target.
                room = 1 - target * best / share if share > target * best else 1e-9
                batches = whole_batches(2.6 * surprise / room**2 / max(share, 1e-9))
                if batches > 3 * sets.batches:
                    break
                key = stream_key(seed, "seeds", "checking", sets.batches, check)
                hits, drawn = sampler.draw(key, 0, batches, picks, False)[1], batches * BATCH
                least, share, checked = (
                    _lower(hits, surprise) / drawn,
                    hits / drawn,
                    checked + drawn,
                )
                if least >= target * best:
                    nodes = np.array(picks, np.int32)
                    return Certificate(nodes, len(sets) + checked, least, best, risk)
        if giants := _giants(cover, market, covered, len(sets.settled), epsilon):
            if sets.mean_size() > _LARGE:
                sampler.steer(sets.settled + giants)
            sets.settle(giants)
        elif covered > _CLEAR * len(picks):
            sets.require_room(len(sets) * growth)
        sets.grow(len(sets) * min(growth, 3 if sets.mean_size() > _LARGE else 16))


def _first_sets(sampler: Sampler, market: Market, epsilon: float, key: int) -> Collection:
    """Enough to be worth a cover. If the strongest node is plainly a giant, it is settled."""
    worth = market.strength[market.strongest] / market.cost[market.strongest]
    strongest = int(market.strongest[worth.argmax()])
    if market.cost[strongest] <= min(0.25, 5 * epsilon) * market.budget:
        sets = Collection(sampler, key, [strongest])
        sets.grow(BATCH)
        if sets.covered >= _CLEAR:
            sampler.steer(sets.settled)
            sets.grow(BATCH * (3 if sets.mean_size() > _LARGE else 16))
            return sets
    sets, members = Collection(sampler, key, []), 20_000 + sampler.nodes // 4
    sets.grow(BATCH)
    while (wanted := members / sets.mean_size()) > 1.5 * len(sets):
        sets.grow(min(wanted, 64 * len(sets)))
    return sets


def _giants(cover: Cover, market: Market, covered: int, settled: int, epsilon: float) -> list[int]:
    """The first picks, if they are sure enough to keep. Sets can then stop where they meet one.

    A pick kept in error costs no more than the last pick's gain, which it displaces.
    """
    if cover.alone or not cover.picks:
        return []
    last, giants = cover.gains[-1] / market.cost[cover.picks[-1]], []
    spent = settled * market.cost[cover.picks[0]]
    for pick, gain in zip(cover.picks[:-1], cover.gains, strict=False):
        spent += market.cost[pick]
        share = min(0.5, 2 * market.cost[pick] / market.budget)
        if gain < max(_CLEAR, share * covered) or spent * last > epsilon * covered:
            break
        giants.append(pick)
    return giants


def _lower(hits: float, surprise: float) -> float:
    """A bound on the mean of a sum of independent coins, wrong with chance e^-surprise."""
    return (math.sqrt(hits + 2 * surprise / 9) - math.sqrt(surprise / 2)) ** 2 - surprise / 18


def _upper(hits: float, surprise: float) -> float:
    return (math.sqrt(hits + surprise / 2) + math.sqrt(surprise / 2)) ** 2
