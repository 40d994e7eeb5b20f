"""`hpcdiff sweep`, and the outputs and report that `hpcdiff simulate` shares with it."""

import argparse
import os
from typing import TYPE_CHECKING

from hpcdiff.cli.options import command
from hpcdiff.cli.outputs import add_figure, add_output, add_table, check_named_outputs
from hpcdiff.io.storage.outputs import as_results
from hpcdiff.parallel.world import World
from hpcdiff.progress import note
from hpcdiff.report import Report

if TYPE_CHECKING:
    from hpcdiff.simulation.plan import Plan


def configure(parser: argparse.ArgumentParser) -> None:
    example = "mpiexec -n 8 hpcdiff sweep jobs/ic.toml -o results.h5 --summary means.csv"
    command(parser, run, example, parallel=True)
    parser.add_argument("file", metavar="SWEEP.toml", help="the model, its parameters and a grid")
    add_output(
        parser, "the results (.h5), from which `hpcdiff export` writes tables", content=as_results
    )
    parser.set_defaults(checks_outputs=True)  # The file names further inputs.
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
    world.on_root(lambda: check_named_outputs(args, plan.inputs()))
    try:
        return Report(deliver(plan, {}, args, world), finished=True)
    except Stopped:
        if world.is_root:
            note("hpcdiff: stopped by a signal; run it again with --resume")
        return Report(finished=False, exit_status=os.EX_TEMPFAIL)


def deliver(plan: Plan, files: dict[str, str], args: argparse.Namespace, world: World) -> Report:
    """Run the plan, write each table in `files` and the other outputs, and report."""
    from hpcdiff.simulation.delivery import run_and_deliver

    files = {**files, "summary": args.summary} if args.summary else files
    resume = getattr(args, "resume", None)
    report = run_and_deliver(plan, world, args.output, files, args.figure, resume)
    written = {"output": args.output, "figure": args.figure, **files}
    return Report(report, **{k: path for k, path in written.items() if path and k != "summary"})
