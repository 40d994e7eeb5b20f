import argparse
from pathlib import Path

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters
from hpcdiff.cli.outputs import add_output
from hpcdiff.hpc.study_options import StudyOptions
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.outputs import as_folder
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

EXAMPLE = """hpcdiff bench -o scaling
hpcdiff bench data.h5 --studies strong --ranks 1,2,4,8 --launcher "mpiexec -f hosts"
hpcdiff bench data.h5 --studies plan --ranks-per-host 32 --latency 2e-6 --bandwidth 4e8"""

_TIMES = "epoch_seconds", "compute_seconds", "wait_seconds"
_SCALING = "ranks", "hosts", "events", *_TIMES, "speedup", "efficiency", "oversubscribed"
_SIZES = "dim", "nodes", "cascades", "events", "epoch_seconds", "oversubscribed"
_SENT = "ghost_bytes", "host_sent_bytes", "messages_received"
_COUNTED = "ranks", "hosts", "events", "imbalance", *_SENT
_GAIN = "epoch_seconds", "train_seconds", "speedup", "efficiency"
_PROJECTED = "ranks", "peak_bytes", *_GAIN, "bound_by"
_TABLES = {
    "strong scaling": ("strong", _SCALING),
    "weak scaling": ("weak", _SCALING),
    "time by dimension": ("by_dim", _SIZES),
    "time by nodes": ("by_nodes", _SIZES),
    "time by cascades": ("by_cascades", _SIZES),
    "plan, counted for the worst rank and host": ("plan", _COUNTED),
    "plan, projected": ("plan", _PROJECTED),
    "projection against measurement": ("plan_check", ("ranks", "time_error", "memory_error")),
}


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    add_output(parser, "folder for bench.json and figures", required=False, content=as_folder)
    add_parameters(parser, declared(StudyOptions))
    add_seed(parser)
    add_data(parser, nargs="*")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.hpc.studies import bench

    folder, options = Path(args.output or "."), given_parameters(args) | {"seed": args.seed}
    report = bench(args.data or None, comm=world, scratch=folder, progress=True, **options)
    if args.output:
        report["files"] = world.on_root(lambda: _save(report, folder))
    return report if args.json else Report(text=_summary(report))


def _save(report: Report, folder: Path) -> list[str]:
    from hpcdiff.hpc.figures import plot_bench
    from hpcdiff.io.storage.hdf5 import to_json

    with atomic_path(folder / "bench.json") as partial:
        partial.write_text(to_json(report) + "\n")
    names = "bench.json", *(f"{name}.png" for name in plot_bench(report, folder))
    return [str(folder / name) for name in names]


def _summary(report: Report) -> str:
    shown = report.without(*(key for key, _ in _TABLES.values()))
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
    return "\n".join([str(shown), *remarks])
