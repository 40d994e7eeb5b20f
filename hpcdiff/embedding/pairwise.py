"""The influence and selectivity model, trained by threads that share both tables."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import numpy as np

from hpcdiff._ext import vector_path, vectorised
from hpcdiff._ext.shards import fill_uniform
from hpcdiff.durations import Duration, in_time_unit
from hpcdiff.embedding.history import History, converged
from hpcdiff.embedding.learner import OBJECTIVE_UNITS, EpochShare, Slab
from hpcdiff.embedding.settings import PairwiseSettings, Run
from hpcdiff.embedding.tables import aligned_zeros, padded_width
from hpcdiff.errors import require
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.memory import require_memory
from hpcdiff.parallel.world import World
from hpcdiff.rng import generator, stream_key

_NODE = np.dtype([("events", np.float32), ("exposure", np.float32), ("busy", np.int32)])
_BACKGROUND_SHARE = 1e-3  # Of the mean rate.
_EPOCHS_TO_HALVE_STEP = 20
_ROWS_PER_PARTIAL_SUM = 512  # Short float32 sums, added up in float64.
_BYTES_PER_EVENT = 48
_PADDING = 16
_EVENTS_PER_TASK = 2048
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Watched:
    """The events inside the observation window, with time in windows since the cascade began."""

    window: float
    offset: np.ndarray
    node: np.ndarray
    time: np.ndarray


def watch(data: CascadeData, window: Duration | None) -> Watched:
    offset, node, time = data.cascades.offset[:], data.cascades.partner[:], data.time[:]
    require(node.min() >= 0 and node.max() < len(data.nodes), "the data file is damaged")
    delay = time - np.repeat(time[offset[:-1]], np.diff(offset))
    length = float(delay.max()) if window is None else in_time_unit(window, data.time_unit)
    late = np.flatnonzero(delay > length)
    node, delay = np.delete(node, late), np.delete(delay, late)
    require(delay.any(), "no event follows another within the window, so no link can be learned")
    offset = offset - np.searchsorted(late, offset)
    return Watched(length, offset, np.pad(node, (0, _PADDING)), delay / length)


class PairwiseLearner:
    def __init__(
        self, data: CascadeData, settings: PairwiseSettings, run: Run, seed: int, world: World
    ) -> None:
        self._settings, self._seed, self._time_unit = settings, seed, data.time_unit
        self._kernel, self._threads = vectorised("pairwise"), world.threads(run.threads)
        nodes, width = len(data.nodes), padded_width(settings.dim)
        require_memory(
            16 * nodes * width + _BYTES_PER_EVENT * data.events, "training", "lower --dim"
        )
        self._watched = watched = watch(data, settings.window)
        self._late_events = data.events - len(watched.time)
        self._sizes = np.diff(watched.offset)
        self._training = generator(seed, "holdout").random(len(self._sizes)) >= settings.holdout
        self.constants: dict[str, np.ndarray] = {}
        mean_rate = self._count_exposure(nodes)
        self._background = _BACKGROUND_SHARE * mean_rate

        self._used = (np.arange(width) < settings.dim).astype(np.float32)
        shares = np.arange(0, watched.offset[-1], _EVENTS_PER_TASK)
        cuts = np.union1d(np.searchsorted(watched.offset, shares), [0, len(self._sizes)])
        self._spans = np.column_stack([cuts[:-1], cuts[1:]])
        room = self._kernel.SCRATCH_ROWS * width + padded_width(int(self._sizes.max()))
        self._scratch = aligned_zeros(self._threads, room + 32)
        self.influence, self.selectivity = aligned_zeros(nodes, width), aligned_zeros(nodes, width)
        self._start(mean_rate)

    def _count_exposure(self, nodes: int) -> float:
        """Tally each node's training events; return the rate that fits all pairs best."""
        chosen = np.repeat(self._training, self._sizes)
        node, time = self._watched.node[:-_PADDING][chosen], self._watched.time[chosen]
        require(time.any(), "every cascade with a response was held out; lower --holdout")
        self.events, exposure = len(node), float(np.sum(1 - time))
        self._prior_exposure = self._settings.prior * exposure / self.events
        self._nodes = np.zeros(nodes, _NODE)
        self._nodes["events"] = np.bincount(node, minlength=nodes)
        self._nodes["exposure"] = np.bincount(node, 1 - time, nodes) + self._prior_exposure
        return np.count_nonzero(time) / (exposure * nodes)

    def _start(self, mean_rate: float) -> None:
        """Skewed random vectors, alike on both sides, break the symmetry between topics fast."""
        dim = self._settings.dim
        start = self.influence[:, :dim]
        fill_uniform(
            start, stream_key(self._seed, "start"), np.arange(len(start), dtype="i4"), 0.3, 1
        )
        np.power(start, 12, out=start)
        start *= math.sqrt(mean_rate / dim) / start.mean(dtype=np.float64)
        self.selectivity[:] = self.influence

    def parameters(self) -> dict[str, object]:
        derived = {"time_unit": self._time_unit, "background": self._background}
        return asdict(self._settings) | {"window": self._watched.window} | derived

    def state(self) -> dict[str, Slab]:
        tables = {"nodes/influence": self.influence, "nodes/selectivity": self.selectivity}
        dim = self._settings.dim
        return {name: Slab(table[:, :dim], 0, len(table)) for name, table in tables.items()}

    @contextmanager
    def finished(self) -> Iterator[dict[str, Slab]]:
        """A node's vector is the root of the responses that it causes and gives, by topic."""
        sums, dim = self._column_sums()[:, : self._settings.dim].astype("f4"), self._settings.dim
        vector = self.influence[:, :dim] * sums[1]
        vector *= self._nodes["exposure"][:, None]
        vector += self.selectivity[:, :dim] * sums[0]
        events = self._nodes["events"].astype(np.int64)
        arrays = {"nodes/vector": np.sqrt(vector, out=vector), "nodes/events": events}
        yield self.state() | {name: Slab(rows, 0, len(rows)) for name, rows in arrays.items()}

    def start(self, restored_parts: bool) -> None:
        """There are no ghosts to refresh."""

    def complete(self, history: History) -> bool:
        return converged(history, _TOLERANCE)

    def _column_sums(self) -> np.ndarray:
        blocks = -(-len(self._nodes) // _ROWS_PER_PARTIAL_SUM)
        partial = np.zeros((blocks, 4, len(self._used)), np.float32)
        tables = self.influence, self.selectivity, self._nodes, self._used
        self._kernel.column_sums(*tables, partial, self._threads)
        return partial.sum(axis=0, dtype=np.float64)

    def _sweep(self, chosen: np.ndarray, spans: np.ndarray, sums: np.ndarray, step: float) -> float:
        watched = self._watched
        settings = {
            "background": self._background,
            "step": step,
            "pseudo_count": self._settings.smoothing / self._settings.dim,
            "learns": step > 0,
        }
        return self._kernel.sweep(
            *(self.influence, self.selectivity, self._nodes, self._used),
            *(watched.offset, watched.node, watched.time, chosen.view(np.uint8), spans),
            *(sums[:2].astype(np.float32), self._scratch, settings),
        )

    def likelihood(self, chosen: np.ndarray) -> float:
        """The chosen cascades' log-likelihood, less the background's constant exposure."""
        return self._sweep(chosen, self._spans, self._column_sums(), 0)

    def epoch(self, history: History, last: bool) -> EpochShare:
        number, sums = len(history) + 1, self._column_sums()
        prior = self._settings.smoothing / self._settings.dim * sums[3].sum()
        prior -= self._prior_exposure * sums[2] @ sums[1]
        spans = generator(self._seed, "order", number).permutation(self._spans)
        step = self._settings.step / (1 + (number - 1) / _EPOCHS_TO_HALVE_STEP)
        objective = prior + self._sweep(self._training, spans, sums, step)
        if not abs(objective) < 2**62 / OBJECTIVE_UNITS:
            return EpochShare(0, True, 0.0)
        return EpochShare(round(objective * OBJECTIVE_UNITS), False, 0.0)

    def held_out_scores(self) -> dict[str, float]:
        if not self._settings.holdout:
            return {}
        events = int(self._sizes[~self._training].sum())
        require(events, "no cascade was held out; raise --holdout")
        return {"events": events, "log_likelihood": self.likelihood(~self._training) / events}

    def resources(self) -> dict[str, object]:
        return {
            "window": self._watched.window,
            "events_after_window": self._late_events,
            "threads": self._threads,
            "vector_path": vector_path(),
        }
