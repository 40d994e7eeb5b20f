"""The cascade-layer model, trained by alternating half-steps over ghost memory."""

import math
import time
from dataclasses import asdict, dataclass, replace

import numpy as np

from hpcdiff._ext import vector_path, vectorised
from hpcdiff._ext.shards import fill_uniform, renumber, rows_read
from hpcdiff.embedding.clock import apply_clock, fit_clock
from hpcdiff.embedding.held_out import score_held_out
from hpcdiff.embedding.learner import OBJECTIVE_UNITS, EpochShare, Slab, padded_width, task_cuts
from hpcdiff.embedding.pool import Pool
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.shard import Shard, read_shard
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.memory import require_memory
from hpcdiff.parallel.ghosts import GhostTable, aligned_zeros, fill_dense_ranges
from hpcdiff.parallel.world import World
from hpcdiff.rng import stream_key

TASKS_BETWEEN_POLLS = 16  # About a third of a millisecond per thread.
_BYTES_PER_EVENT = 16


def default_l2(events: int, nodes: int, cascades: int) -> float:
    """Half the largest singular value that chance gives a table this dense."""
    return (math.sqrt(events / nodes) + math.sqrt(events / cascades)) / 2


@dataclass
class Side:
    """A rank's nodes, or its cascades."""

    name: str
    shard: Shard
    held: np.ndarray  # the global rows of `vectors.table`
    vectors: GhostTable
    gradient_squares: np.ndarray
    pool: Pool
    task_cuts: np.ndarray

    def slab(self, rows: np.ndarray) -> Slab:
        return Slab(rows, self.shard.first, int(self.shard.bounds[-1]))


class LayerLearner:
    def __init__(
        self, data: CascadeData, settings: LayerSettings, run: Run, seed: int, world: World
    ) -> None:
        self._world, self._seed = world, seed
        self._overlapped = run.exchange == "overlapped" and world.size > 1
        # Instruction sets round differently, so unlike hosts use the one that they all have.
        self._path = max(world.allgather(vector_path()), key=["avx512", "avx2", "portable"].index)
        self._kernel = vectorised("layer", self._path)
        self._width = padded_width(settings.dim)
        self._scratch = aligned_zeros(world.threads(run.threads), self._width + 32)
        self._require_memory(data.events / world.size * _BYTES_PER_EVENT)

        by_cascade = read_shard(data.cascades, world, self._kernel.PADDING)
        by_node = read_shard(data.nodes, world, self._kernel.PADDING)
        if settings.holdout:
            for shard in by_cascade, by_node:
                shard.hold_out(settings.holdout, stream_key(seed, "holdout"), shard is by_cascade)
        self.cascades, self.nodes = self._sides(by_cascade, by_node)

        event_bounds = self.cascades.pool.event_bounds
        self.events = int(event_bounds[-1])
        knots = fit_clock(settings.clock, by_cascade.time[by_cascade.training], event_bounds, world)
        self.constants = {"clock": knots}
        for shard in by_cascade, by_node:
            apply_clock(knots, shard.time)

        if settings.l2 is None:
            l2 = default_l2(self.events, len(data.nodes), len(data.cascades))
            settings = replace(settings, l2=l2)
        self._settings = settings
        reach = 0.4 / math.sqrt(settings.dim)
        start = self.nodes.vectors.own[:, : settings.dim]
        fill_uniform(start, stream_key(seed, "start"), by_node.first, -reach, reach)

    def _require_memory(self, bytes_per_rank: float) -> None:
        needed = self._world.gather_on_host(bytes_per_rank)
        require_memory(needed, "training", "lower --dim or spread the ranks over more hosts")

    def _sides(self, by_cascade: Shard, by_node: Shard) -> tuple[Side, Side]:
        held_cascades = self._localise(by_node, by_cascade)
        held_nodes = self._localise(by_cascade, by_node)
        self._require_memory(
            (len(held_cascades) + len(held_nodes)) * 4 * self._width
            + len(by_node.partner) * _BYTES_PER_EVENT
        )
        return (
            self._side("cascades", by_cascade, held_cascades),
            self._side("nodes", by_node, held_nodes),
        )

    def _localise(self, reader: Shard, owner: Shard) -> np.ndarray:
        """The rows of `owner`'s side that this rank holds, which `reader` now indexes."""
        partner, total = reader.partner[reader.everything], int(owner.bounds[-1])
        try:
            held = rows_read(partner, owner.first, owner.first + len(owner.offset) - 1, total)
        except IndexError as error:
            raise HpcdiffError(f"the data file is damaged: {error}") from error
        held = fill_dense_ranges(held, owner.bounds)
        if len(held) < total:
            renumber(partner, held, total)
        return held

    def _side(self, name: str, shard: Shard, held: np.ndarray) -> Side:
        return Side(
            name,
            shard,
            held,
            GhostTable(self._world, shard.bounds, held, self._width),
            np.zeros(len(shard.offset) - 1, np.float32),
            Pool(self._world, shard.offset, self._width, self._kernel.PADDING),
            task_cuts(shard.offset),
        )

    def parameters(self) -> dict[str, object]:
        return asdict(self._settings)

    def state(self) -> dict[str, Slab]:
        state = {}
        for side in self.nodes, self.cascades:
            state[f"{side.name}/vector"] = side.slab(side.vectors.own[:, : self._settings.dim])
            state[f"{side.name}/gradient_squares"] = side.slab(side.gradient_squares)
        return state

    def descriptions(self) -> dict[str, Slab]:
        sides = self.nodes, self.cascades
        counts = {f"{side.name}/events": side.slab(np.diff(side.shard.offset)) for side in sides}
        shard, first = self.nodes.shard, int(self.nodes.pool.event_bounds[self._world.rank])
        joined = self.cascades.held[shard.partner[shard.training]]
        return counts | {"nodes/partner": Slab(joined, first, self.events)}

    def state_replaced(self) -> None:
        self.nodes.vectors.refresh()
        self.cascades.vectors.refresh()

    def epoch(self, number: int) -> EpochShare:
        first = self.half_step(self.cascades, self.nodes, number)
        second = self.half_step(self.nodes, self.cascades, number)
        return EpochShare(
            first.objective + second.objective,
            first.diverged or second.diverged,
            first.wait_seconds + second.wait_seconds,
        )

    def half_step(self, side: Side, frozen: Side, epoch: int) -> EpochShare:
        """Update `side`, whose finished rows leave while the next ones are computed."""
        began = time.perf_counter()
        pool = frozen.pool.draw(
            frozen.vectors.own, stream_key(self._seed, "pool", side.name, epoch)
        )
        shard, cuts = side.shard, side.task_cuts
        arrays = (side.vectors.own, side.gradient_squares, frozen.vectors.table, pool)
        events = (shard.offset, shard.partner, shard.time)
        settings = vars(self._settings) | {
            "key": stream_key(self._seed, "silent", side.name, epoch),
            "first_row": shard.first,
            "scored": side is self.cascades,  # The likelihood is the same seen from either side.
            "objective_units": OBJECTIVE_UNITS,
        }
        tasks = TASKS_BETWEEN_POLLS * len(self._scratch) if self._overlapped else len(cuts)
        objective, diverged, computing = 0, False, 0.0
        side.vectors.begin()
        for task in range(0, len(cuts) - 1, tasks):
            batch = cuts[task : task + tasks + 1]
            started = time.perf_counter()
            part, failed = self._kernel.half_step(*arrays, *events, batch, self._scratch, settings)
            computing += time.perf_counter() - started
            objective, diverged = objective + part, diverged or failed
            side.vectors.publish(int(batch[-1]))
        side.vectors.finish()
        waiting = time.perf_counter() - began - computing if self._world.size > 1 else 0.0
        return EpochShare(objective, diverged, waiting)

    def held_out_scores(self) -> dict[str, float]:
        if not self._settings.holdout:
            return {}
        node_pool, cascade_pool = (
            side.pool.draw(side.vectors.own, stream_key(self._seed, "rivals", side.name))
            for side in (self.nodes, self.cascades)
        )
        vectors = self.cascades.vectors.own, self.nodes.vectors.table
        return score_held_out(
            self.cascades.shard, *vectors, cascade_pool, node_pool, self._settings, self._world
        )

    def resources(self) -> dict[str, object]:
        ghosts = self.nodes.vectors.ghost_rows + self.cascades.vectors.ghost_rows
        return {
            "threads": len(self._scratch),
            "vector_path": self._path,
            "ghost_bytes": max(self._world.allgather(ghosts)) * 4 * self._width,
        }
