"""Scaling studies: measured on the ranks at hand, and planned for more."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path

from hpcdiff._ext import vector_path
from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.errors import require
from hpcdiff.hpc.planner import plan_ranks
from hpcdiff.hpc.probes import Row
from hpcdiff.hpc.projection import Machine, work_of
from hpcdiff.hpc.study_options import FEWEST_EVENTS, MAX_RANKS, PLANNED_RANKS, STUDIES, StudyOptions
from hpcdiff.hpc.trials import Trials
from hpcdiff.io.sources import CascadeSource, ReadOptions, import_data
from hpcdiff.io.storage.cascades import open_cascades, summarise
from hpcdiff.io.storage.hdf5 import is_hdf5
from hpcdiff.io.storage.outputs import as_folder, check_outputs
from hpcdiff.memory import require_memory
from hpcdiff.parallel.world import Comm, World, joined
from hpcdiff.parameters import split_options
from hpcdiff.progress import note
from hpcdiff.report import Report
from hpcdiff.version import __version__

_DIMS = (16, 32, 64, 128, 256)
_FACTORS = (0.25, 0.5, 1, 2, 4)
_EVENTS_PER_BLOCK, _EVENTS_PER_CASCADE = 2000, 100  # about, in the generator's easy case
_BYTES_TO_GENERATE_AN_EVENT = 80


@public
def bench(
    source: CascadeSource | None = None,
    *,
    scratch: PathLike = ".",
    seed: int = 0,
    progress: bool = False,
    comm: Comm = None,
    **options: object,
) -> Report:
    """Time epochs of the cascade-layer model on `source`, or on generated data, and plan more.

    The options are the fields of StudyOptions and ReadOptions. Temporary data files go into
    `scratch`, which all ranks must see. The report has a list of rows for each study.
    """
    own, reading = split_options(options, StudyOptions, ReadOptions)
    require(source is not None or not reading, f"{', '.join(reading)} applies only to given data")
    with joined(comm) as world, _temporary_folder(scratch, world) as folder:
        return _Bench(StudyOptions(**own), world, folder, seed, progress).run(source, reading)


@contextmanager
def _temporary_folder(parent: PathLike, world: World) -> Iterator[Path]:
    def create() -> Path:
        check_outputs((parent, as_folder))
        Path(parent).mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=".hpcdiff-bench-", dir=parent)).resolve()

    folder = world.on_root(create)
    try:
        yield folder
    finally:
        if world.is_root:
            shutil.rmtree(folder)


class _Bench:
    def __init__(
        self, options: StudyOptions, world: World, folder: Path, seed: int, progress: bool
    ) -> None:
        self._options, self._world, self._folder, self._seed = options, world, folder, seed
        self._shown = progress and world.is_root
        self._trials = Trials(world, options.launcher, options.threads)
        most = self._trials.capacity
        doubling = [2**power for power in range(most.bit_length())] + [most]
        self._ranks = options.ranks or sorted(set(doubling))
        self._trials.check(self._ranks[-1])
        self._events = options.events or max(2_000_000, 250_000 * self._ranks[-1])
        self._timed: dict[tuple[str, int, int], Row] = {}

    def run(self, source: CascadeSource | None, reading: Row) -> Report:
        options, ranks = self._options, self._ranks
        studies = options.studies or (STUDIES if source is None else ("strong", "dim", "plan"))
        data = self._generated(self._events) if source is None else self._imported(source, reading)
        with open_cascades(data) as opened:
            sizes = summarise(opened)("events", "nodes", "cascades")
        settings = {k: getattr(options, k) for k in ("dim", "threads", "exchange", "epochs")}
        report = Report(hpcdiff=__version__, vector_path=vector_path(), seed=self._seed)
        report |= settings | sizes
        share = self._events / ranks[-1]
        small = share * ranks[0]
        if "strong" in studies:
            report["strong"] = _with_speedup([self._time(data, count) for count in ranks])
        if "weak" in studies:
            runs = [self._time(self._generated(share * count), count) for count in ranks]
            report["weak"] = _with_speedup(runs)
        if "dim" in studies:
            basis = self._generated(small) if source is None else data
            report["by_dim"] = [self._time(basis, ranks[0], dim) for dim in _DIMS]
        for name in "nodes", "cascades":
            if name in studies:
                files = dict.fromkeys(self._generated(small, **{name: f}) for f in _FACTORS)
                report[f"by_{name}"] = [self._time(file, ranks[0]) for file in files]
        if "plan" in studies:
            report |= self._plan(data, sizes, report.get("strong", []))
        return report

    def _imported(self, source: CascadeSource, reading: Row) -> str:
        only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        if self._world.broadcast(is_hdf5(only) and not reading):
            return str(Path(str(only)).resolve())
        import_data(source, self._folder / "data.h5", self._world, **reading)
        return str(self._folder / "data.h5")

    def _generated(self, events: float, nodes: float = 1, cascades: float = 1) -> str:
        """A file of about `events` events, then with nodes and cascades scaled by the factors."""
        events = max(events, FEWEST_EVENTS)
        blocks = max(1, round(events / _EVENTS_PER_BLOCK * nodes))
        count = round(events / _EVENTS_PER_CASCADE * cascades)
        path = self._folder / f"sbm-{blocks}-{count}.h5"

        def generate() -> None:
            from hpcdiff.spread.sbm import generate_sbm

            needed = events * max(nodes, cascades) * _BYTES_TO_GENERATE_AN_EVENT
            require_memory(needed, "generating the data", "lower --events")
            if not path.exists():
                generate_sbm(blocks=blocks, cascades=count, seed=self._seed, output=path)

        self._world.on_root(generate)
        return str(path)

    def _time(self, data: str, ranks: int, dim: int | None = None) -> Row:
        options = self._options
        key = data, ranks, dim or options.dim
        if key not in self._timed:
            given = {k: getattr(options, k) for k in ("epochs", "threads", "exchange")}
            row = self._trials.run(
                "training", ranks, data=data, dim=key[2], seed=self._seed, **given
            )
            if self._shown:
                sizes = ", ".join(f"{k} {row[k]}" for k in ("ranks", "events", "nodes", "dim"))
                note(f"{sizes}: {row['epoch_seconds']:.3g} s an epoch")
            self._timed[key] = row
        return self._timed[key]

    def _machine(self, data: str, sizes: Row, strong: list[Row]) -> tuple[Machine, Row]:
        """The machine as measured, then as the user describes it; and its hosts."""
        options, machine = self._options, Machine()
        where = {"ranks_per_host": options.ranks_per_host or 1}
        work = work_of(2 * sizes["events"], sizes["nodes"] + sizes["cascades"])
        if options.rate is not None:
            machine = replace(machine, work_per_second=work * options.rate / sizes["events"])
        elif not (run := self._time(data, self._ranks[0]))["oversubscribed"]:
            rate = work / run["ranks"] / run["compute_seconds"]
            machine = replace(machine, work_per_second=rate)
        apart = [row["ranks"] for row in strong if not row["oversubscribed"]]
        widest = max([*(apart if strong else self._ranks), min(2, self._trials.capacity)])
        given: Row = {"latency_seconds": options.latency, "bytes_per_second": options.bandwidth}
        if widest > 1:
            link = self._trials.run("link", widest)
            if not link["oversubscribed"]:
                names = [item.name for item in fields(Machine)]
                machine = replace(machine, **{k: link[k] for k in names if link.get(k)})
                where |= {"link_ranks": link["ranks"], "link_hosts": link["hosts"]}
                if not (options.ranks_per_host or options.bandwidth):
                    where["ranks_per_host"] = link["ranks_per_host"]
                if link["hosts"] > 1:  # More ranks on a host do not widen its link.
                    whole = link["bytes_per_second"] * link["ranks_per_host"]
                    machine = replace(machine, bytes_per_second=whole / where["ranks_per_host"])
        return replace(machine, **{k: v for k, v in given.items() if v is not None}), where

    def _plan(self, data: str, sizes: Row, strong: list[Row]) -> Row:
        machine, where = self._machine(data, sizes, strong)
        measured = {row["ranks"]: row for row in strong if row["ranks"] <= MAX_RANKS}
        settings = {k: getattr(self._options, k) for k in ("dim", "threads", "exchange")}
        settings |= {"ranks_per_host": where["ranks_per_host"], "seed": self._seed}
        counts = [*(self._options.plan_ranks or PLANNED_RANKS), *measured]
        plan = plan_ranks(
            data, counts, machine=machine, progress=self._shown, comm=self._world, **settings
        )
        if self._options.latency or self._options.bandwidth:
            measured.clear()  # Those runs used another link.
        checks = [
            _check(row, run)
            for row in plan
            if (run := measured.get(row["ranks"]))
            and run["ranks"] > 1
            and run["ranks_per_host"] == min(run["ranks"], where["ranks_per_host"])
            and not run["oversubscribed"]
        ]
        speeds = {name: value for name, value in asdict(machine).items() if value != math.inf}
        return {"machine": speeds, **where, "plan": plan, "plan_check": checks}


def _with_speedup(runs: list[Row]) -> list[Row]:
    """Against the run on fewest ranks, in events a second. Shared cores give no figure."""
    base, rows = runs[0], []
    for run in runs:
        speedup = efficiency = None
        if not (run["oversubscribed"] or base["oversubscribed"]):
            speedup = run["events"] / run["epoch_seconds"] * base["epoch_seconds"] / base["events"]
            efficiency = speedup * base["ranks"] / run["ranks"]
        rows.append(run | {"speedup": speedup, "efficiency": efficiency})
    return rows


def _check(planned: Row, run: Row) -> Row:
    """The projection's relative errors; positive when it expects too much."""
    row = {"ranks": run["ranks"]}
    for name, measure in ("time", "epoch_seconds"), ("memory", "peak_bytes"):
        both = planned.get(measure), run[measure]
        row[f"{name}_error"] = both[0] / both[1] - 1 if all(both) else None
    return row
