"""How runs are cut into tasks for ranks, and tasks into batches for kernels.

The cuts follow the clock. They never change a result, since each run has its own random stream.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from hpcdiff.parallel.signals import StopSignals
from hpcdiff.progress import Progress
from hpcdiff.simulation.batches import joined_batches
from hpcdiff.simulation.model import Batch, Runner

_SHORTEST_TASK_SECONDS = 0.01  # Asking for less would cost more than it could balance.
_BATCH_SECONDS = 0.5  # The most that a kill loses, beside a run in progress.
_BATCH_BYTES = 32 * 2**20
_TOTALS_BYTES_PER_SECOND = 200_000  # Each batch saves its totals, so long ones slow the pace.
_GROWTH = 8


class Task(NamedTuple):
    point: int
    first: int
    runs: int


Keep = Callable[[Task, Batch], None]


class Outcome(NamedTuple):
    task: Task
    seconds_per_run: float
    longest_seconds: float  # that a task of this point should take
    stopped: bool  # by a signal, perhaps before the task's end


class Schedule:
    """Ranks take a point each while there are any, then help with whichever has most left."""

    def __init__(self, pending: Iterable[Task], ranks: int, progress: Progress) -> None:
        self._ranks, self._progress = ranks, progress
        self._unstarted = deque(pending)
        self._started: dict[int, Task] = {}  # what is left of each, by its slot
        self._latest: dict[int, Outcome] = {}
        self._slot_of_rank: dict[int, int] = {}
        self.stopped = False

    def next_task(self, rank: int, outcome: Outcome | None) -> Task | None:
        if outcome is not None:
            self._latest[outcome.task.point] = outcome
            self._progress.advance(outcome.task.runs)
            self.stopped |= outcome.stopped
        if self.stopped:
            return None
        slot = self._slot_of_rank.get(rank)
        if slot is None or slot not in self._started:
            if self._unstarted:
                slot = len(self._unstarted)
                self._started[slot] = self._unstarted.popleft()
            elif self._started:
                slot = max(self._started, key=self._seconds_left)
            else:
                return None
        self._slot_of_rank[rank] = slot
        point, first, left = self._started.pop(slot)
        runs = min(left, self._task_runs(point, left))
        if runs < left:
            self._started[slot] = Task(point, first + runs, left - runs)
        return Task(point, first, runs)

    def _seconds_left(self, slot: int) -> float:
        point, _, left = self._started[slot]
        return left * self._latest[point].seconds_per_run if point in self._latest else math.inf

    def _task_runs(self, point: int, left: int) -> int:
        if point not in self._latest:
            return min(math.ceil(left / (8 * self._ranks)), 256)
        _, cost, longest, _ = self._latest[point]
        # Shares shrink towards the end, so that all ranks finish together.
        share = left * cost / (2 * self._ranks) if self._ranks > 1 else math.inf
        return math.ceil(min(max(share, _SHORTEST_TASK_SECONDS), longest) / cost)


class Pacer:
    """Calls one point's runner, with batches that grow while they are quick and small."""

    def __init__(self, runner: Runner, key: int, record: Collection[str], ranks: int) -> None:
        self._runner, self._key, self._record = runner, key, frozenset(record)
        self._seconds = _BATCH_SECONDS * max(1, ranks / 16)  # The root hears from every rank.
        self._runs = 1

    def run(self, task: Task, keep: Keep, signals: StopSignals) -> Outcome:
        first, end = task.first, task.first + task.runs
        held: list[Batch] = []
        last_kept = time.perf_counter()
        while True:
            start = time.perf_counter()
            batch = self._runner(self._key, first, min(self._runs, end - first), self._record)
            now = time.perf_counter()
            cost = max(now - start, 1e-7) / len(batch)
            longest = self._resize(batch, cost)
            held.append(batch)
            first += len(batch)
            stopped = signals.received
            # The first tiny batches are kept as one, since each piece has a price when it is read.
            worth_keeping = now - last_kept > _SHORTEST_TASK_SECONDS or batch.nbytes > 2**16
            if first == end or stopped or worth_keeping:
                whole = joined_batches(held)
                keep(Task(task.point, first - len(whole), len(whole)), whole)
                held, last_kept = [], time.perf_counter()
            if first == end or stopped:
                return Outcome(task._replace(runs=first - task.first), cost, longest, stopped)

    def _resize(self, batch: Batch, cost: float) -> float:
        """Choose the next batch's runs, and return the longest that it should take."""
        totals = sum(total.nbytes for total in batch.totals.values())
        longest = self._seconds + totals / _TOTALS_BYTES_PER_SECOND
        fitting = _BATCH_BYTES * len(batch) / (batch.nbytes - totals)
        self._runs = math.ceil(min(max(self._runs, _GROWTH * len(batch)), longest / cost, fitting))
        return longest


def missing_tasks(points: int, runs: int, done: Iterable[Task]) -> list[Task]:
    """The gaps between tasks that are in order and do not overlap."""
    covered, gaps = [0] * points, []
    for point, first, count in [*done, *(Task(point, runs, 0) for point in range(points))]:
        if first > covered[point]:
            gaps.append(Task(point, covered[point], first - covered[point]))
        covered[point] = first + count
    return sorted(gaps)
