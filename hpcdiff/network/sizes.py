"""The sizes of cascades simulated on a fit, beside those that were seen."""

from dataclasses import dataclass

import numpy as np

from hpcdiff.graphs.graph import Graph
from hpcdiff.network.arcs import Arcs
from hpcdiff.network.events import Timeline, offsets
from hpcdiff.network.fitting import Fit
from hpcdiff.network.prior import LEVELS, Prior, chance_from
from hpcdiff.spread.cascades import Spread

_SCALES = 0.5, 2.0
_SHRINKAGE = 1.0  # responses
_STEPS = 4
_CLOSE = 0.03  # in the log of the mean size
_EVENTS = 80_000  # in one batch of runs
_LEAST_RUNS = 200


def scaled(chance: np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """As if each arc were tried `scale` times."""
    return -np.expm1(scale * np.log1p(-chance.astype(np.float64)))


def balanced(fit: Fit, least: float) -> Arcs:
    """The arcs that are at `least` this likely, scaled to cause what their targets received.

    They stand in for the arcs too faint to list, and for the crowd.
    """
    arcs = fit.kept(least)
    if fit.prior.closed:
        return arcs
    caused = chance_from(fit.log_odds) * fit.arcs.belief["responses"]
    received = np.bincount(fit.arcs.target, caused, arcs.nodes) + fit.tally.from_outside[:, 1:].sum(
        1
    )
    expected = np.bincount(arcs.target, arcs.belief["mean"] * arcs.belief["trials"], arcs.nodes)
    scale = ((received + _SHRINKAGE) / (expected + _SHRINKAGE)).clip(*_SCALES)
    arcs.belief["mean"] = scaled(arcs.belief["mean"], scale[arcs.target]).clip(0, LEVELS[-1])
    return arcs


@dataclass(frozen=True)
class Starts:
    """Run r starts from nodes[offset[r]:offset[r + 1]]."""

    offset: np.ndarray
    nodes: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, cascades: np.ndarray) -> Starts:
        """Those of these cascades, which are in random order, and are repeated if they are few."""
        runs = _EVENTS * timeline.cascades // len(timeline.time)
        cascades = np.resize(cascades, max(runs, _LEAST_RUNS))
        count = np.bincount(timeline.cascade[timeline.earlier == 0])[cascades]
        offset = offsets(count)
        rows = (timeline.offset[cascades] - offset[:-1]).repeat(count) + np.arange(offset[-1])
        return cls(offset, timeline.member[rows])


class Imitator:
    """Simulates cascades for one window."""

    def __init__(self, arcs: Arcs, prior: Prior, key: int) -> None:
        order = np.argsort(arcs.source, kind="stable")
        offset = offsets(np.bincount(arcs.source, minlength=arcs.nodes))
        self._graph, self._key = Graph(arcs.nodes, offset, arcs.target[order], True), key
        self._chance, self._delay = arcs.belief["mean"][order], 1 / prior.rates(arcs.belief)[order]

    def sizes(self, starts: Starts, scale: float) -> np.ndarray:
        if not self._graph.arcs:
            return np.diff(starts.offset)
        chance = scaled(self._chance, scale)
        spread = Spread(self._graph, chance, delay=self._delay, exponential=True, horizon=1)
        return spread.sizes_from(self._key, starts.offset, starts.nodes)

    def scale_for(self, starts: Starts, mean_size: float) -> float:
        """The scale at which runs have this mean size, by the secant method in logarithms."""
        low, high = np.log(_SCALES)
        tried: list[tuple[float, float]] = []
        guess, slope = 0.0, 1 + np.log(mean_size)
        for _ in range(_STEPS):
            excess = np.log(self.sizes(starts, np.exp(guess)).mean() / mean_size)
            if abs(excess) < _CLOSE:
                break
            if tried:
                slope = max(0.1, (excess - tried[-1][1]) / (guess - tried[-1][0]))
            tried.append((guess, excess))
            low, high = (low, guess) if excess > 0 else (guess, high)
            guess = float(np.clip(guess - excess / slope, low, high))
            if any(guess == earlier for earlier, _ in tried):
                break
        return float(np.exp(guess))
