"""What training would need on rank counts beyond this machine."""

from collections.abc import Iterable
from typing import Any

from hpcdiff.arguments import public
from hpcdiff.embedding.settings import LayerSettings, Run
from hpcdiff.embedding.tables import frozen_words
from hpcdiff.errors import require
from hpcdiff.hpc.projection import Machine, each_host, each_rank, project
from hpcdiff.hpc.study_options import PLANNED_RANKS, StudyOptions, rank_counts
from hpcdiff.hpc.traffic import TrafficCounter
from hpcdiff.io.sources import CascadeSource, shared_cascades
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.progress import Progress


@public
def plan_ranks(
    source: CascadeSource,
    ranks: int | Iterable[int] = PLANNED_RANKS,
    *,
    ranks_per_host: int = 1,
    machine: Machine | None = None,
    dim: int = LayerSettings.dim,
    threads: int = 1,
    exchange: str = Run.exchange,
    seed: int = 0,
    progress: bool = False,
    comm: Comm = None,
    **reading: object,
) -> list[dict[str, Any]]:
    """For each rank count, the worst rank's load, and all under "each_rank" and "each_host".

    Events, bytes and messages are exact. "peak_bytes" is a projection, as are the seconds,
    which need a `machine`: `Machine(**bench(...)["machine"])` is a measured one.
    """
    require(not isinstance(ranks, str), f"ranks must be whole numbers, not the text {ranks!r}")
    counts = rank_counts(ranks)
    require(isinstance(machine, Machine | None), f"machine must be a Machine, not {machine!r:.80}")
    given = StudyOptions(dim=dim, ranks_per_host=ranks_per_host)
    dim, per_host = given.dim, given.ranks_per_host or 1
    run = Run(threads=threads, exchange=exchange)
    speeds, overlapped = machine or Machine(), run.exchange == "overlapped"

    def plan() -> list[dict[str, Any]]:
        rows = []
        with (
            shared_cascades(source, World(), None, **reading) as data,
            Progress("plan", len(counts), progress) as bar,
        ):
            counter = TrafficCounter(data, 4 * frozen_words(dim), run.threads, seed)
            alone = project(counter.count(1), dim, speeds, overlapped)
            for count in counts:
                sides = counter.count(count, per_host)
                loads, links = each_rank(sides, dim), each_host(sides, dim)
                events = max(int(side.events.max()) for side in sides)
                row: dict[str, Any] = {
                    "ranks": count,
                    "hosts": len(links["sent_bytes"]),
                    "events": events,
                }
                row["imbalance"] = events * count / data.events
                row |= {k: int(v.max()) for k, v in loads.items() if not k.endswith("events")}
                row["host_sent_bytes"] = int(links["sent_bytes"].max())
                row |= project(sides, dim, speeds, overlapped)
                if "epoch_seconds" in row:
                    speedup = alone["epoch_seconds"] / row["epoch_seconds"]
                    row |= {"speedup": speedup, "efficiency": speedup / count}
                for name, columns in ("each_rank", loads), ("each_host", links):
                    row[name] = {k: v.tolist() for k, v in columns.items()}
                rows.append(row)
                bar.advance(status=f"{count} ranks")
        return rows

    with joined(comm) as world:
        return world.on_root(plan)
