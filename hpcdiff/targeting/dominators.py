"""Sampled runs, and how many nodes the removal of each node would save in them."""

import numpy as np

from hpcdiff._ext.trials import Dominators, add_savings
from hpcdiff.memory import require_memory
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parallel.world import World
from hpcdiff.rng import stream_key
from hpcdiff.targeting.cover import largest
from hpcdiff.targeting.process import Process, most_on_a_host
from hpcdiff.targeting.trials import Starters, own_runs

_FIRST_RUNS, _FEWEST_RUNS, _MOST_RUNS = 32, 1024, 2**18
_MOST_EVENTS = 2**22
_BYTES_PER_EVENT = 24  # as drawn, as kept, and while nodes are removed


class Samples:
    """Run r is held by rank r modulo the ranks. All methods are collective."""

    def __init__(
        self, process: Process, starters: Starters, world: World, threads: int, seed: int
    ) -> None:
        self._world, self._key, nodes = world, stream_key(seed, "block"), process.graph.nodes
        self._removed = np.zeros(nodes, np.uint8)
        self._kernels = [Dominators(process.arcs, *starters, self._removed) for _ in range(threads)]
        self._parts: list[list[tuple[np.ndarray, ...]]] = [[] for _ in range(threads)]
        self._sums, self._squares = np.zeros((2, nodes), np.int64)
        self.runs = self._events = 0

    def draw(self, runs: int | None, k: int, allowed: np.ndarray) -> None:
        """That many runs, or by default enough to tell the k best nodes from the rest."""
        self._grow(min(runs or _FIRST_RUNS, _FIRST_RUNS))
        while self.runs < (wanted := runs or self._enough(k, allowed)):
            ranks_on_host = most_on_a_host(self._world)
            events = wanted * (1 + self._events / self.runs) * ranks_on_host / self._world.size
            work = f"holding {wanted:,} sampled runs"
            require_memory(_BYTES_PER_EVENT * events, work, "lower --samples")
            self._grow(min(wanted, 16 * self.runs))

    def _enough(self, k: int, allowed: np.ndarray) -> int:
        sums, squares = self._world.sum(self._sums), self._world.sum(self._squares)
        best = largest(sums * allowed, k)
        wanted = float(_MOST_RUNS)
        if len(best):
            errors = np.sqrt(np.maximum(squares[best] - sums[best] ** 2.0 / self.runs, 0))
            # Among many picks, most are safe despite their noise, and each costs a pass.
            allowed_noise = np.clip(0.02 * k ** (1 / 3), 0.035, 0.085)
            wanted = self.runs * (errors.sum() / sums[best].sum() / allowed_noise) ** 2
        wanted = min(max(wanted, _FEWEST_RUNS), _MOST_RUNS, _MOST_EVENTS * self.runs / self._events)
        return int(wanted) if wanted > 1.2 * self.runs else self.runs

    def _grow(self, end: int) -> None:
        shares = own_runs(self.runs, end, self._world, len(self._kernels))
        drawn = in_threads(lambda each, runs: each.sample(self._key, runs), self._kernels, shares)
        for parts, runs, (stored, span) in zip(self._parts, shares, drawn, strict=True):
            parts.append((runs, stored, span))
            add_savings(stored, self._sums, self._squares)
        self.runs = end
        self._events += self._world.sum(sum(len(stored) for stored, _ in drawn))

    def greedy(self, k: int, preference: np.ndarray) -> tuple[np.ndarray, int]:
        """The k best of these nodes, one after another, and what they save in all the runs."""
        parts = [[tuple(map(np.copy, part)) for part in own] for own in self._parts]
        gains = np.zeros((len(parts), len(self._sums)), np.int64)
        gains[0] = self._sums
        picks: list[int] = []
        places: list[int] = []
        saved = 0

        def update(kernel: Dominators, own: list[tuple[np.ndarray, ...]], gain: np.ndarray) -> None:
            for part in own:
                kernel.update(self._key, *part, picks[-1], gain)

        for _ in range(k):
            if picks:
                self._removed[picks[-1]] = 1
                in_threads(update, self._kernels, parts, gains)
            gain = self._world.sum(gains[:, preference].sum(axis=0))
            gain[places] = -1
            places.append(int(gain.argmax()))
            picks.append(int(preference[places[-1]]))
            saved += int(gain[places[-1]])
        self._removed[:] = 0
        return np.array(picks, np.int32), saved
