"""Judging picks on fresh runs, which had no part in choosing them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hpcdiff._ext.trials import Trials
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parallel.world import World
from hpcdiff.rng import stream_key
from hpcdiff.simulation.intervals import describe
from hpcdiff.targeting.process import Process

type Starters = tuple[np.ndarray, int]  # those named, or else how many are random

NO_STARTERS: Starters = np.zeros(0, np.int32), 0
_MARGIN = 0.01
_FEWEST_RUNS, _MOST_RUNS, _MOST_EVENTS = 64, 2**17, 2**24
_WHOLE_AUDIENCE = 2**38  # Weights become integers, whose sums do not depend on the ranks.


@dataclass(frozen=True)
class Trial:
    gain: np.ndarray  # what each pick adds to those before it
    total: np.ndarray  # in each run, what all add
    reach: np.ndarray  # in each run, with all the picks

    def interval(self) -> dict[str, float]:
        return interval(self.total)


def interval(values: np.ndarray) -> dict[str, float]:
    return {name: value for name, value in describe([values]).items() if name != "sd"}


def own_runs(first: int, end: int, world: World, threads: int) -> list[np.ndarray]:
    """The runs of each of this rank's threads."""
    own = np.arange(first + (world.rank - first) % world.size, end, world.size)
    return [own[thread::threads].copy() for thread in range(threads)]


class Judge:
    """Picks are seeds or, if there are `starters`, nodes to remove."""

    def __init__(
        self,
        process: Process,
        world: World,
        threads: int,
        seed: int,
        starters: Starters = NO_STARTERS,
        audience: np.ndarray | None = None,
    ) -> None:
        self._world, self._key = world, stream_key(seed, "fresh runs")
        self._method = "seed" if starters is NO_STARTERS else "block"
        nodes = process.graph.nodes
        self._unit = 1.0 if audience is None else audience.sum() / _WHOLE_AUDIENCE
        worth = np.ones(nodes) if audience is None else np.rint(audience / self._unit)
        self._mean_worth = worth.mean()
        timing = process.horizon, process.delay, process.exponential
        if process.horizon < math.inf and process.model != "asic":
            timing = process.horizon, np.ones(1), False
        setting = process.arcs, *starters, worth.astype(np.int64), *timing
        self._kernels = [Trials(*setting) for _ in range(threads)]

    def compare(self, rivals: Mapping[str, np.ndarray], runs: int | None) -> dict[str, Trial]:
        """All on the same runs: by default, enough to measure the first closely."""
        first, *others = rivals
        gain, outcome = self._run(rivals[first], 0, runs or _FEWEST_RUNS)
        while not runs and self._needs_more(outcome):
            more_gain, more = self._run(rivals[first], len(outcome), 2 * len(outcome))
            gain, outcome = gain + more_gain, np.concatenate([outcome, more])
        found = {first: (gain, outcome)}
        found |= {name: self._run(rivals[name], 0, len(outcome)) for name in others}
        return {
            name: Trial(gain * self._unit / len(outcome), *(outcome.T * self._unit))
            for name, (gain, outcome) in found.items()
        }

    def _needs_more(self, outcome: np.ndarray) -> bool:
        total, events = interval(outcome[:, 0]), outcome.sum() / self._mean_worth
        # A few runs that agree may have missed a rare, large one, and cheap runs can find it.
        is_close = total["high"] <= (1 + _MARGIN) * total["mean"] and (
            len(outcome) >= 1024 or events > 2**20
        )
        return not is_close and len(outcome) < _MOST_RUNS and events < _MOST_EVENTS

    def _run(self, picks: np.ndarray, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        picks, threads = picks.astype(np.int32), len(self._kernels)
        gains, outcome = np.zeros((threads, len(picks)), np.int64), np.zeros((end, 2), np.int64)

        def run(kernel: Trials, runs: np.ndarray, gain: np.ndarray) -> None:
            getattr(kernel, self._method)(self._key, runs, picks, gain, outcome)

        in_threads(run, self._kernels, own_runs(first, end, self._world, threads), gains)
        return self._world.sum(gains.sum(axis=0)), self._world.sum(outcome[first:])
