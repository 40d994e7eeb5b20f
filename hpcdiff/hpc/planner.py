"""What training would need on rank counts beyond this machine."""

from collections.abc import Iterable
from typing import Any

from hpcdiff.arguments import public
from hpcdiff.embedding.learner import padded_width
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.errors import require
from hpcdiff.hpc.projection import Machine, each_rank, project
from hpcdiff.hpc.study_options import PLANNED_RANKS, rank_counts
from hpcdiff.hpc.traffic import TrafficCounter
from hpcdiff.io.sources import CascadeSource, shared_cascades
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.progress import Progress


@public
def plan_ranks(
    source: CascadeSource,
    ranks: int | Iterable[int] = PLANNED_RANKS,
    *,
    machine: Machine | None = None,
    dim: int = LayerSettings.dim,
    threads: int = 1,
    exchange: str = Run.exchange,
    progress: bool = False,
    comm: Comm = None,
    **reading: object,
) -> list[dict[str, Any]]:
    """For each rank count, the worst rank's load, and every rank's under "each_rank".

    Events, bytes and messages are exact. "peak_bytes" is a projection, as are the seconds,
    which need a `machine`: `Machine(**bench(...)["machine"])` is a measured one.
    """
    require(not isinstance(ranks, str), f"ranks must be whole numbers, not the text {ranks!r}")
    counts = rank_counts(ranks)
    require(isinstance(machine, Machine | None), f"machine must be a Machine, not {machine!r:.80}")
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
