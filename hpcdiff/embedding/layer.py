"""The cascade-layer model, trained by alternating half-steps over ghost memory."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np

from hpcdiff._ext import vector_path, vectorised
from hpcdiff._ext.shards import fill_uniform, mark_rows, marked_rows, renumber
from hpcdiff.embedding import schedule
from hpcdiff.embedding.clock import apply_clock, fit_clock
from hpcdiff.embedding.division import divide
from hpcdiff.embedding.held_out import score_held_out
from hpcdiff.embedding.history import History
from hpcdiff.embedding.learner import OBJECTIVE_UNITS, EpochShare, Slab
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.shard import Shard, read_shard
from hpcdiff.embedding.side import Side
from hpcdiff.embedding.silence import POOLS, POWER, SAMPLES_PER_RESPONSE, TILE, Pool
from hpcdiff.embedding.tables import (
    LOG_EVENTS,
    OFFSETS,
    aligned_zeros,
    frozen_words,
    padded_width,
    span_of,
)
from hpcdiff.errors import require
from hpcdiff.io.storage.cascades import CascadeData, Rows
from hpcdiff.memory import require_memory
from hpcdiff.parallel.ghosts import GhostTable
from hpcdiff.parallel.hosts import Host
from hpcdiff.rng import stream_key

TASKS_BETWEEN_POLLS = 16
BYTES_PER_EVENT = 16
BYTES_PER_ROW = 28  # beside its vector
_OFFSET_PRIOR = 8.0
_START_LENGTH = 1.0  # Much shorter vectors would all turn one way before they learn anything.


class LayerLearner:
    def __init__(
        self, data: CascadeData, settings: LayerSettings, run: Run, seed: int, host: Host
    ) -> None:
        world = host.world
        self._host, self._world, self._seed, self._settings = host, world, seed, settings
        self._overlapped = run.exchange == "overlapped"
        # Instruction sets round differently, so unlike hosts use the one that they all have.
        self._path = max(world.allgather(vector_path()), key=["avx512", "avx2", "portable"].index)
        self._kernel = vectorised("layer", self._path)
        rows, dim = len(data.nodes) + len(data.cascades), settings.dim
        needed = data.events * BYTES_PER_EVENT + rows * (4 * padded_width(dim) + BYTES_PER_ROW)
        self._own_bytes = needed / world.size
        self._require_memory(self._own_bytes)
        room = self._kernel.SCRATCH_ROWS * span_of(dim) + 32
        self._scratch = aligned_zeros(world.threads(run.threads), room)
        self._pool = Pool(self._kernel, dim)

        self.cascades, self.nodes = sides = [
            Side(name, self._shard(side, name), dim, settings.l2 is not None, key, world)
            for name, side in (("cascades", data.cascades), ("nodes", data.nodes))
            for key in [stream_key(seed, "pool", name)]
        ]
        by_cascade = self.cascades.shard
        event_bounds = np.cumsum([0, *world.allgather(by_cascade.training.stop)])
        self.events = int(event_bounds[-1])
        knots = fit_clock(settings.clock, by_cascade.time[by_cascade.training], event_bounds, world)
        self.constants = {"clock": knots}
        share = min(schedule.WITHHELD_SHARE, schedule.MOST_WITHHELD / self.events)
        for side in sides:
            withheld = side.shard.drawn(share, stream_key(seed, "withheld"), side is self.cascades)
            apply_clock(knots, side.shard.time)
            side.shard.time[withheld] = -1 - side.shard.time[withheld]
            side.count_events(withheld)
        self._withheld = world.sum(len(withheld))
        self._share_rows(self.cascades, self.nodes)
        self._share_rows(self.nodes, self.cascades)
        reach = _START_LENGTH * math.sqrt(3 / dim)
        key = stream_key(seed, "start")
        fill_uniform(self.nodes.vectors[:, :dim], key, self.nodes.shard.real_rows(), -reach, reach)

    def _require_memory(self, bytes_per_rank: float) -> None:
        needed = self._world.gather_on_host(bytes_per_rank)
        require_memory(needed, "training", "lower --dim or spread the ranks over more hosts")

    def _shard(self, rows: Rows, name: str) -> Shard:
        hubs, bounds = divide(rows.offset, self._world, self._world.size)
        shard = read_shard(rows, hubs, bounds, self._world.rank, self._kernel.PADDING)
        if share := self._settings.holdout:
            shard.hold_out(
                shard.drawn(share, stream_key(self._seed, "holdout"), name == "cascades")
            )
        return shard

    def _share_rows(self, owner: Side, reader: Side) -> None:
        """Make the host's table of `owner`'s side, which `reader`'s events then index."""
        shard, hubs, total = reader.shard, owner.shard.hubs, int(owner.shard.bounds[-1])
        partner, marks = shard.partner[shard.everything], np.zeros(total // 64 + 1, np.uint64)
        inside = partner.min(initial=0) >= 0 and partner.max(initial=0) < hubs.real_rows
        require(inside, "the data file is damaged: an event refers to a row that it lacks")
        hubs.redirect(shard.partner[shard.training], shard.offset, shard.first)
        own = np.arange(owner.shard.first, owner.shard.last, dtype=np.int32)
        for rows in partner, own, owner.pools.ravel():
            mark_rows(marks, rows)
        self._host.union(marks)
        held, words = marked_rows(marks), frozen_words(self._settings.dim)
        self._own_bytes += len(held) * 4 * words / len(self._host.ranks)
        self._require_memory(self._own_bytes)
        if len(held) < total:
            renumber(partner, marks)
            renumber(owner.pools.ravel(), marks)
        owner.frozen = GhostTable(self._host, owner.shard.bounds, held, words)

    def parameters(self) -> dict[str, object]:
        return asdict(self._settings) | {"power": POWER}

    def state(self) -> dict[str, Slab]:
        return self.nodes.state() | self.cascades.state()

    @contextmanager
    def finished(self) -> Iterator[dict[str, Slab]]:
        with self.nodes.merged() as nodes, self.cascades.merged() as cascades:
            yield nodes | cascades

    def start(self, restored_parts: bool) -> None:
        """Cascades move first, so only the nodes' frozen rows are needed."""
        for side in () if restored_parts else (self.nodes, self.cascades):
            side.copy_to_parts()
        side, scratch = self.nodes, aligned_zeros(span_of(self._settings.dim))
        extras = side.facts[OFFSETS], side.facts[LOG_EVENTS]
        self._kernel.freeze(side.frozen.own, side.vectors, *extras, scratch)
        side.frozen.refresh()

    def complete(self, history: History) -> bool:
        return schedule.complete(history)

    def epoch(self, history: History, last: bool) -> EpochShare:
        withholds = self._withheld > 0 and not last and schedule.withholds(history)
        penalty = schedule.penalty(history) if self._settings.l2 is None else self._settings.l2
        settings = {
            "step": self._settings.step * schedule.step_share(len(schedule.own_epochs(history))),
            "penalty": penalty,
            "withholds": withholds,
        }
        first, waited = self.half_step(self.cascades, self.nodes, len(history), settings)
        second, more = self.half_step(self.nodes, self.cascades, len(history), settings)
        record = {"penalty": penalty} | (self._trial(first) if withholds else {})
        objective = int(first[0] + second[0])
        if self._world.is_root:
            used = self.events - withholds * self._withheld
            objective += round(used * math.log(self._settings.rate) * OBJECTIVE_UNITS)
        return EpochShare(objective, bool(first[1] + second[1]), waited + more, record)

    def _trial(self, sums: np.ndarray) -> dict[str, float]:
        """How the withheld responses fare, beside popularity and beside those learned from."""
        trained, lead, squares = (self._world.sum(sums[2:5]) / OBJECTIVE_UNITS).tolist()
        count, used = self._withheld, self.events - self._withheld
        return {
            "withheld_lead": lead / count,
            "withheld_error": math.sqrt(max(squares - lead**2 / count, 0)) / count,
            "carried_over": lead / count / (trained / used) if trained > 0 else 0.0,
        }

    def half_step(
        self, side: Side, other: Side, epoch: int, varying: dict[str, float]
    ) -> tuple[np.ndarray, float]:
        """Update `side`, whose finished rows leave while the next ones are computed.

        Return the kernel's sums, and the seconds that were not spent computing.
        """
        began, shard, cuts = time.perf_counter(), side.shard, side.task_cuts
        self._pool.fill(other.frozen.table, other.pools[epoch % POOLS])
        computing = time.perf_counter() - began
        arrays = (side.vectors, side.facts, side.frozen.own, other.frozen.table, *self._pool.arrays)
        events = shard.offset, shard.partner, shard.time
        given = self._settings
        settings = varying | {
            "rate": given.rate,
            "bias": given.bias,
            "silence": given.rate * given.silence * self.events / side.total_weight,
            "steps": schedule.STEPS,
            "least_tiles": 1,
            "tiles_per_response": SAMPLES_PER_RESPONSE / TILE,
            "offset_prior": _OFFSET_PRIOR if side is self.nodes else 0,
            "scored": side is self.cascades,  # The likelihood is the same seen from either side.
            "key": stream_key(self._seed, "silent", side.name, epoch),
            "first_row": shard.first,
            "objective_units": OBJECTIVE_UNITS,
        }
        sums = np.zeros((len(self._scratch), self._kernel.SUM_SLOTS), np.int64)
        polls = self._overlapped and side.frozen.has_messages
        tasks = TASKS_BETWEEN_POLLS * len(self._scratch) if polls else len(cuts)
        side.frozen.begin()
        for task in range(0, len(cuts) - 1, tasks):
            batch, started = cuts[task : task + tasks + 1], time.perf_counter()
            self._kernel.half_step(*arrays, *events, batch, self._scratch, sums, settings)
            computing += time.perf_counter() - started
            side.frozen.publish(int(batch[-1]))
        side.frozen.finish()
        waited = time.perf_counter() - began - computing if self._world.size > 1 else 0.0
        return sums.sum(axis=0), waited

    def held_out_scores(self) -> dict[str, float]:
        if not self._settings.holdout:
            return {}
        sides = self.cascades, self.nodes
        return score_held_out(self._kernel, *sides, self._settings, self._world)

    def resources(self) -> dict[str, object]:
        ghosts = self.nodes.frozen.ghost_rows + self.cascades.frozen.ghost_rows
        return {
            "threads": len(self._scratch),
            "hosts": self._world.sum(int(self._world.rank == self._host.ranks[0])),
            "vector_path": self._path,
            "ghost_bytes": max(self._world.allgather(ghosts))
            * 4
            * frozen_words(self._settings.dim),
        }
