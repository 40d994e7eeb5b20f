"""What training would need on rank counts beyond this machine."""

import numbers
from collections.abc import Iterable
from typing import Any

from hpcdiff.embedding.learner import padded_width
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.errors import require
from hpcdiff.hpc.projection import Machine, each_rank, project
from hpcdiff.hpc.traffic import TrafficCounter
from hpcdiff.io.sources import shared_cascades
from hpcdiff.parallel.world import World, joined
from hpcdiff.progress import Progress

MAX_RANKS = 16384  # Counting takes time in proportion to the square of the ranks.
PLANNED_RANKS = (1, 4, 16, 64, 256, 1024, 4096)


def checked_counts(counts: int | Iterable[int], what: str, most: int) -> list[int]:
    """The distinct counts, in rising order."""
    listed = list(counts) if isinstance(counts, Iterable) else [counts]
    valid = all(isinstance(count, numbers.Integral) and 1 <= count <= most for count in listed)
    require(listed and valid, f"{what} must be whole numbers from 1 to {most}, not {counts!r}")
    return sorted(set(map(int, listed)))


def plan_ranks(
    source: Any,
    ranks: int | Iterable[int] = PLANNED_RANKS,
    *,
    machine: Machine | None = None,
    dim: int = LayerSettings.dim,
    threads: int = 1,
    exchange: str = Run.exchange,
    progress: bool = False,
    comm: Any = None,
    **reading: Any,
) -> list[dict[str, Any]]:
    """For each rank count, the worst rank's load, and every rank's under "each_rank".

    Events, bytes and messages are exact. "peak_bytes" is a projection, as are the seconds,
    which need a `machine`: `Machine(**bench(...)["machine"])` is a measured one.
    """
    counts = checked_counts(ranks, "planned ranks", MAX_RANKS)
    row_bytes = 4 * padded_width(LayerSettings(dim=dim).dim)
    run = Run(threads=threads, exchange=exchange)
    speeds, overlapped = machine or Machine(), run.exchange == "overlapped"

    def plan() -> list[dict[str, Any]]:
        rows = []
        with (
            shared_cascades(source, World(), None, **reading) as data,
            Progress("plan", len(counts), progress) as bar,
        ):
            counter = TrafficCounter(data, row_bytes, run.threads)
            alone = project(counter.count(1), row_bytes, speeds, overlapped)
            for count in counts:
                sides = counter.count(count)
                loads = each_rank(sides, row_bytes)
                events = max(int(side.events.max()) for side in sides)
                row = {"ranks": count, "events": events, "imbalance": events * count / data.events}
                row |= {k: int(v.max()) for k, v in loads.items() if not k.endswith("events")}
                row |= project(sides, row_bytes, speeds, overlapped)
                if "epoch_seconds" in row:
                    speedup = alone["epoch_seconds"] / row["epoch_seconds"]
                    row |= {"speedup": speedup, "efficiency": speedup / count}
                rows.append(row | {"each_rank": {k: v.tolist() for k, v in loads.items()}})
                bar.advance(status=f"{count} ranks")
        return rows

    with joined(comm) as world:
        return world.on_root(plan)
