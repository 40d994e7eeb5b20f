"""The likelihood splits by target. Each thread of each rank works on a range of them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hpcdiff._ext import vectorised
from hpcdiff._ext.encounters import encounters
from hpcdiff.memory import require_memory
from hpcdiff.network.arcs import BELIEF, Arcs, keys
from hpcdiff.network.events import KNOTS, PADDING, Events, Timeline, offsets
from hpcdiff.network.prior import LEVELS, Prior, Tally
from hpcdiff.parallel.partition import boundary
from hpcdiff.parallel.threads import in_threads
from hpcdiff.parallel.world import World

_EXPLAINED = 0.25  # of a usual arc's hazard
_OFTEN = 0.04  # of all cascades
_BYTES_PER_PAIR = 16
_BYTES_PER_ARC = 250


@dataclass(frozen=True)
class Crew:
    world: World
    threads: int

    def ranges(self, offset: np.ndarray) -> list[range]:
        """This rank's rows, for each of its threads, balanced by what `offset` counts."""
        first, parts = self.world.rank * self.threads, self.world.size * self.threads
        cuts = (boundary(offset, part, parts) for part in range(first, first + self.threads + 1))
        return [range(*ends) for ends in pairwise(cuts)]

    def gathered[T](
        self, work: Callable[[T], tuple[np.ndarray, ...]], parts: list[T]
    ) -> list[np.ndarray]:
        """Each of the arrays that `work` returns, joined over all the parts of all ranks."""
        own = in_threads(work, parts, threads=self.threads)
        results = [result for rank in self.world.allgather(own) for result in rank]
        if len(results) == 1:
            return list(results[0])
        return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


class _Part:
    """A range of targets, with the pairs of events along their arcs."""

    def __init__(self, nodes: range, events: Events, arcs: Arcs, cascades: int) -> None:
        self.nodes = slice(nodes.start, nodes.stop)
        offset, arc_offset = (each.offset[nodes.start : nodes.stop + 1] for each in (events, arcs))
        self.events, self.arcs = slice(offset[0], offset[-1]), slice(arc_offset[0], arc_offset[-1])
        self.offset, arc_offset = offset - offset[0], arc_offset - arc_offset[0]
        source, activity = arcs.source[self.arcs], np.diff(events.offset)
        room = np.minimum(activity[source], activity[arcs.target[self.arcs]]).sum() + PADDING
        needed = _BYTES_PER_PAIR * room + _BYTES_PER_ARC * len(arcs)
        require_memory(needed, f"weighing {len(arcs):,} arcs", "use more hosts, or fewer cascades")
        # Only what is filled takes up memory.
        event, delay = np.zeros(room, np.int32), np.zeros(room, np.float32)
        pair_offset = np.zeros(len(source) + 1, np.int64)
        silent = np.empty((len(source), len(KNOTS)), np.float32)
        pairs = pair_offset, event, delay, silent
        by_node = events.offset, events.cascade, events.time, events.knot, events.watched
        encounters(*by_node, cascades, nodes.start, arc_offset, source, *pairs)
        outside = events.outside[self.events]
        self.kernel = vectorised("beliefs").Pairs(self.offset, outside, arc_offset, *pairs, KNOTS)
        self.sent = np.zeros(pair_offset[-1] + 1, np.float32)

    def every(self, stride: int) -> np.ndarray:
        """The targets whose number is a multiple of `stride`, counted from this part's first."""
        return np.arange(-self.nodes.start % stride, self.nodes.stop - self.nodes.start, stride)


class Targets:
    """Some cascades' events, seen along some arcs. Every method is collective."""

    def __init__(self, timeline: Timeline, events: Events, arcs: Arcs, crew: Crew) -> None:
        self._timeline, self._events, self._crew = timeline, events, crew
        self._parts = in_threads(
            lambda nodes: _Part(nodes, events, arcs, timeline.cascades),
            crew.ranges(offsets(timeline.activity)),
            threads=crew.threads,
        )
        self._hazard = np.zeros(len(events.row), np.float32)

    def likelihood(
        self, weight: np.ndarray, belief: np.ndarray, rate: np.ndarray, stride: int = 1
    ) -> np.ndarray:
        """That of every `stride`th target, as its log. Sweeps then start from this `belief`."""
        chance = np.ascontiguousarray(belief["mean"])

        def work(part: _Part) -> tuple[np.ndarray]:
            result, arcs = np.zeros(len(part.offset) - 1), (chance[part.arcs], rate[part.arcs])
            part.kernel.likelihood(part.every(stride), weight[part.nodes], *arcs, part.sent, result)
            return (result,)

        (logs,) = self._crew.gathered(work, self._parts)
        return logs[::stride] - (weight[::stride] * self._events.exposure[::stride]).sum(axis=1)

    def sweep(
        self, prior: Prior, odds: np.ndarray, rate: np.ndarray, trial: int = 0
    ) -> tuple[np.ndarray, Tally]:
        """Update every arc's belief. A trial visits every `trial`th target and leaves no trace."""
        levels = LEVELS.astype(np.float32), np.log(prior.levels).astype(np.float32)

        def work(part: _Part) -> tuple[np.ndarray, ...]:
            weight, belief = prior.weight[part.nodes], np.zeros(len(rate[part.arcs]), BELIEF)
            sums = np.zeros((len(weight), len(LEVELS)), np.float32), np.zeros_like(weight)
            arcs = odds[part.arcs], rate[part.arcs], part.sent, belief
            visited, hazard = part.every(trial or 1), self._hazard[part.events]
            part.kernel.sweep(visited, weight, *levels, *arcs, *sums, hazard, trial > 0)
            return belief, *sums

        belief, at_level, from_outside = self._crew.gathered(work, self._parts)
        return belief, Tally(at_level.sum(axis=0, dtype=np.float64), from_outside)

    def promising(
        self,
        prior: Prior,
        known: Arcs,
        span: int,
        most: np.ndarray,
        least_odds: float,
        thorough: bool,
    ) -> np.ndarray:
        """The keys of at most `most[v]` arcs into each v that would explain what is unexplained."""
        timeline, events = self._timeline, self._events
        chance, rate = prior.usual_chance, prior.rate
        due = np.pad(-chance * np.expm1(-float(rate) * timeline.watch), (0, PADDING))
        expected = (chance * prior.trials(events)).astype(np.float32)
        explained = np.inf if thorough else _EXPLAINED * chance * rate
        often = int(_OFTEN * timeline.cascades)
        favour = np.log(prior.sending).astype(np.float32)
        bar = np.log(least_odds / (prior.density * prior.receiving)).clip(0).astype(np.float32)

        def work(part: _Part) -> tuple[np.ndarray]:
            room = offsets(most[part.nodes])
            found = np.full(room[-1], -1, np.int32)
            vectorised("beliefs").screen(
                part.offset,
                *(column[part.events] for column in (events.row, events.cascade, self._hazard)),
                *(timeline.offset, timeline.earlier, timeline.member, timeline.rough_time, due),
                *(span, often, explained, chance, rate),
                *(expected, favour, bar[part.nodes]),
                *(known.offset[part.nodes.start :], known.source, room, found),
            )
            target = np.arange(part.nodes.start, part.nodes.stop).repeat(most[part.nodes])
            return (keys(found, target)[found >= 0],)

        return self._crew.gathered(work, self._parts)[0]
