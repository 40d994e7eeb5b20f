"""`hpcdiff sweep`, and the outputs and report that `hpcdiff simulate` shares with it."""

import argparse
import os
from typing import TYPE_CHECKING, Any

from hpcdiff.cli.options import command
from hpcdiff.cli.outputs import add_figure, add_output, add_table
from hpcdiff.parallel.world import World
from hpcdiff.progress import note
from hpcdiff.report import Report

if TYPE_CHECKING:
    from hpcdiff.simulation.plan import Plan
    from hpcdiff.simulation.results import Results

_MOST_ROWS_SHOWN = 40


def configure(parser: argparse.ArgumentParser) -> None:
    example = "mpiexec -n 8 hpcdiff sweep jobs/ic.toml -o results.h5 --summary means.csv"
    command(parser, run, example, parallel=True)
    parser.add_argument("file", metavar="SWEEP.toml", help="the model, its parameters and a grid")
    add_output(parser, "the results (.h5), from which `hpcdiff export` writes tables")
    parser.add_argument("--resume", action="store_true", help="keep the work of a killed sweep")
    parser.add_argument("--runs", help="runs at each point (default: the file's)")
    parser.add_argument("--seed", type=int, help="random seed (default: the file's, or 0)")
    add_summaries(parser)


def add_summaries(parser: argparse.ArgumentParser) -> None:
    add_table(parser, "means and 95%% intervals", "--summary")
    add_figure(parser, "draw the results")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.simulation.engine import Stopped
    from hpcdiff.simulation.plan import read_plan

    plan = read_plan(args.file, world, args.runs, args.seed, ())
    try:
        return {**deliver(plan, {}, args, world), "finished": True}
    except Stopped:
        if world.is_root:
            note("hpcdiff: stopped by a signal; run it again with --resume")
        return {"finished": False, "exit_status": os.EX_TEMPFAIL}


def deliver(plan: Plan, files: dict[str, str], args: argparse.Namespace, world: World) -> Report:
    """Run the plan, write each table in `files` and the other outputs, and report."""
    from hpcdiff.simulation.delivery import run_and_deliver

    files = {**files, "summary": args.summary} if args.summary else files
    resume = getattr(args, "resume", None)
    report = run_and_deliver(plan, world, args.output, files, args.figure, resume, _report)
    written = {"output": args.output, "figure": args.figure, **files}
    return report | {name: path for name, path in written.items() if path and name != "summary"}


def _report(results: Results) -> dict[str, Any]:
    report: dict[str, Any] = {"model": results.model, "runs": results.runs}
    if len(results.graphs) == 1:
        graph = results.graphs[0]
        report["graph"] = {key: value for key, value in graph.items() if value or key == "directed"}
    if not results.grid:
        described = results.describe()
        return report | {"measures": [{"measure": name, **row} for name, row in described.items()]}
    report["points"] = len(results.points)
    if len(results.points) <= _MOST_ROWS_SHOWN:
        summary = results.summary()
        shown = [name for name in summary if name in results.grid or name.endswith("_mean")]
        rows = zip(*(summary[name].tolist() for name in shown), strict=True)
        report["means"] = [dict(zip(shown, row, strict=True)) for row in rows]
    return report
