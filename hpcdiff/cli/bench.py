import argparse
from pathlib import Path
from typing import Any

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, add_seed, command, given, given_parameters
from hpcdiff.hpc.study_options import STUDIES, StudyOptions
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report, render

EXAMPLE = """hpcdiff bench -o scaling
hpcdiff bench data.h5 --studies strong --ranks 1,2,4,8 --launcher "mpiexec -f hosts"
hpcdiff bench data.h5 --studies plan --plan-ranks 256,1024 --latency 2e-6 --bandwidth 1e9"""

_TIMES = "epoch_seconds", "compute_seconds", "wait_seconds"
_SCALING = "ranks", "hosts", "events", *_TIMES, "speedup", "efficiency", "oversubscribed"
_SIZES = "dim", "nodes", "cascades", "events", "epoch_seconds", "oversubscribed"
_COUNTED = "ranks", "events", "imbalance", "ghost_bytes", "sent_bytes", "messages_received"
_PROJECTED = "ranks", "peak_bytes", "epoch_seconds", "speedup", "efficiency", "bound_by"
_TABLES = {
    "strong scaling": ("strong", _SCALING),
    "weak scaling": ("weak", _SCALING),
    "time by dimension": ("by_dim", _SIZES),
    "time by nodes": ("by_nodes", _SIZES),
    "time by cascades": ("by_cascades", _SIZES),
    "plan, counted for the worst rank": ("plan", _COUNTED),
    "plan, projected": ("plan", _PROJECTED),
    "projection against measurement": ("plan_check", ("ranks", "time_error", "memory_error")),
}


def counts(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    add = parser.add_argument
    add("-o", "--output", dest="folder", metavar="DIR", help="folder for bench.json and figures")
    add(
        "--studies",
        metavar="A,B",
        help=f"of {', '.join(STUDIES)} (default: all; with DATA, strong, dim and plan)",
    )
    add("--ranks", type=counts, metavar="N,N", help="to time (default: doubling up to the cores)")
    add("--plan-ranks", type=counts, metavar="N,N", help="to plan (default: 1, 4, 16 ... 4096)")
    add("--launcher", metavar="COMMAND", help="(default: srun in a Slurm job, else mpiexec)")
    add_parameters(parser, declared(StudyOptions))
    add_seed(parser)
    add_data(parser, nargs="*")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.hpc.studies import bench

    options = given(args, ("studies", "ranks", "plan_ranks", "launcher", "seed"))
    options |= given_parameters(args)
    folder = Path(args.folder or ".")
    world.on_root(lambda: folder.mkdir(parents=True, exist_ok=True))
    report = bench(args.data or None, comm=world, scratch=folder, progress=True, **options)
    if args.folder:
        report["files"] = world.on_root(lambda: _save(report, folder))
    return report if args.json else {"text": _summary(report)}


def _save(report: Report, folder: Path) -> list[str]:
    from hpcdiff.hpc.figures import plot_bench
    from hpcdiff.io.storage.hdf5 import to_json

    with atomic_path(folder / "bench.json") as partial:
        partial.write_text(to_json(report) + "\n")
    return [str(path) for path in (folder / "bench.json", *plot_bench(report, folder))]


def _summary(report: Report) -> str:
    tabled = {key for key, _ in _TABLES.values()}
    shown: dict[str, Any] = {key: value for key, value in report.items() if key not in tabled}
    for title, (key, columns) in _TABLES.items():
        if rows := report.get(key):
            shown[title] = [{name: row.get(name) for name in columns} for row in rows]
    remarks = []
    if any("epoch_seconds" not in row for row in report.get("plan", [])):
        remarks.append("Times need two free cores and MPI, or --rate, --latency and --bandwidth.")
    if report.get("link_hosts") == 1:
        remarks.append(
            "The link was timed within one host. To plan for a network, run this on two hosts, "
            "or give --latency and --bandwidth."
        )
    return "\n".join([render(shown), *remarks])
