"""What is believed of an arc before its own events are seen, learned from all the others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcdiff.network.arcs import Arcs
from hpcdiff.network.events import KNOTS, Events, Timeline

# The values that an arc's probability may take.
LEVELS = np.array([2, 4, 8, 14, 24, 40, 62, 95, 140, 200, 280, 380, 500, 660, 830, 998]) / 1000
_DEGREE_SHRINKAGE = 3.0  # arcs of an average node, credited to each
_ACTIVITY_SHRINKAGE = 1.0  # likewise, responses from outside
_DENSEST = 0.5
_SURE = 40.0  # nats


@dataclass(frozen=True)
class Tally:
    """What a sweep expects to be true."""

    at_level: np.ndarray  # candidate arcs at each of LEVELS
    from_outside: np.ndarray  # (nodes, backgrounds): responses


@dataclass(frozen=True)
class Odds:
    exists: np.ndarray  # for each candidate
    mutual: np.ndarray  # the chance that, if it exists, it came with its reverse
    silence: np.ndarray  # (nodes, levels): the chance that an arc has that level and never showed


def chance_from(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds.clip(-_SURE, _SURE)))


@dataclass(frozen=True)
class Prior:
    """An arc u → v exists at odds of tilt * density * sending[u] * receiving[v], unless a share
    `mutual` of arcs come with their reverse. Its probability is then one of LEVELS, and its rate
    is drawn towards `rate` as if by `pooling` responses.
    """

    closed: bool  # only the candidates can be arcs
    density: float
    sending: np.ndarray
    receiving: np.ndarray
    mutual: float
    levels: np.ndarray
    rate: float
    weight: np.ndarray  # (nodes, backgrounds)
    tilt: float = 1.0
    pooling: float = 16.0

    @classmethod
    def vague(cls, timeline: Timeline, events: Events, closed: bool) -> Self:
        ones, exposure = np.ones(timeline.nodes), events.exposure.sum(axis=0) + 1e-30
        mix = events.responses.sum() / len(exposure) / exposure
        return cls(
            closed,
            density=1.0 if closed else min(_DENSEST, 10 / timeline.nodes),
            sending=ones,
            receiving=ones,
            mutual=0.0 if closed else 0.3,
            levels=np.sqrt(LEVELS) / np.sqrt(LEVELS).sum(),
            rate=timeline.usual_rate,
            weight=np.outer(ones, mix).astype(np.float32),
        )

    @property
    def usual_chance(self) -> float:
        """The probability of the arc that passes on a typical response."""
        return float((self.levels * LEVELS**2).sum() / (self.levels * LEVELS).sum())

    def trials(self, events: Events) -> np.ndarray:
        """Each node's events, counted by the share of their effect that was seen."""
        return np.einsum("uk,k->u", events.watched, -np.expm1(-self.rate * KNOTS.astype(float)))

    def rates(self, belief: np.ndarray) -> np.ndarray:
        pooling = np.float32(self.pooling)
        return (pooling + belief["responses"]) / (pooling / float(self.rate) + belief["waited"])

    def _silence(self, events: Events) -> np.ndarray:
        depth = -np.expm1(-self.rate * KNOTS.astype(float))
        logs = np.einsum("uk,kl->ul", events.watched, np.log1p(-np.outer(depth, LEVELS)))
        return self.levels * np.exp(logs.clip(-_SURE))

    def odds(self, arcs: Arcs, events: Events) -> Odds:
        """That each arc exists, given all but its own events."""
        alone = (self.tilt * self.density * self.sending).astype(np.float32).take(arcs.source)
        silence = self._silence(events)
        if self.closed:
            return Odds(alone, np.zeros_like(alone), silence)
        entering = np.diff(arcs.offset)
        alone *= self.receiving.astype(np.float32).repeat(entering)
        alone = alone.clip(1e-12, 1)
        back = silence.sum(axis=1).astype(np.float32).repeat(entering)
        paired, reverse = arcs.reverse
        back[paired] = np.exp(arcs.belief["evidence"].clip(-_SURE, _SURE)).take(reverse)
        single = alone * np.float32(1 - self.mutual)
        both, either = alone * (np.float32(self.mutual) + single) * back, 1 + single * back
        return Odds(((single + both) / either).clip(1e-15, 1e6), both / (single + both), silence)

    def with_background(self, tally: Tally, events: Events) -> Self:
        """Each weight is a node's activity times a background's strength."""
        own = tally.from_outside.sum(axis=1, dtype=np.float64)
        strength = self.weight.mean(axis=0, dtype=np.float64)
        expected = np.einsum("vm,m->v", events.exposure, strength) + 1e-30
        expected *= (own.sum() + 1e-3) / expected.sum()
        activity = (own + _ACTIVITY_SHRINKAGE) / (expected + _ACTIVITY_SHRINKAGE)
        exposure = np.einsum("vm,v->m", events.exposure, activity) + 1e-9
        strength = (tally.from_outside.sum(axis=0, dtype=np.float64) + 0.1) / exposure
        return replace(self, weight=np.outer(activity, strength).astype(np.float32))

    def refitted(self, arcs: Arcs, odds: Odds, tally: Tally, events: Events) -> Self:
        """A step of expectation-maximisation, which counts the arcs that have never shown."""
        belief = arcs.belief
        exists = chance_from(belief["evidence"] + np.log(odds.exists))
        found = exists.sum(dtype=np.float64)
        caused, waited = ((exists * belief[n]).sum(dtype=float) for n in ("responses", "waited"))
        prior = replace(
            self.with_background(tally, events), rate=(caused + 1) / (waited + 1 / self.rate)
        )
        if self.closed:
            density = (found + 1) / (len(arcs) - found + 1)
            return replace(prior, density=density, levels=_shares(tally.at_level))
        nodes, silence = arcs.nodes, odds.silence
        unseen = silence.sum(axis=1)
        # An arc that is no candidate has a reverse that has not shown either.
        hidden = self.density * self.sending * (1 - self.mutual * (1 - unseen.mean()))
        hidden *= nodes - 1 - np.bincount(arcs.source, minlength=nodes)
        missed = hidden * unseen
        sent = np.bincount(arcs.source, exists, nodes) + missed
        received = np.bincount(arcs.target, exists, nodes) + missed.mean() * self.receiving
        mean = sent.mean() + 1e-6
        return replace(
            prior,
            density=min(_DENSEST, mean / max(1, nodes - 1)),
            sending=(sent + _DEGREE_SHRINKAGE) / (mean + _DEGREE_SHRINKAGE),
            receiving=(received + _DEGREE_SHRINKAGE) / (mean + _DEGREE_SHRINKAGE),
            mutual=min(0.995, float((exists * odds.mutual).sum(dtype=np.float64) / (found + 1))),
            levels=_shares(tally.at_level + np.einsum("u,ul->l", hidden, silence)),
        )


def _shares(counts: np.ndarray) -> np.ndarray:
    counts = counts + 0.1 + 1e-4 * counts.sum()
    return counts / counts.sum()
