import argparse

from hpcdiff.cli.options import command
from hpcdiff.parallel.launcher import site_plugin
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

EXAMPLE = """hpcdiff doctor
srun --nodes=2 --ntasks-per-node=16 hpcdiff doctor"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    parser.add_argument(
        "--srun-mpi",
        action="store_true",
        help="print only the value of `srun --mpi=`: the site's default, or else the library's",
    )


def run(args: argparse.Namespace, world: World) -> Report:
    if args.srun_mpi:
        return Report({"srun_mpi" if args.json else "text": site_plugin()})
    from hpcdiff.hpc.diagnosis import doctor

    report = doctor(world)
    status = {"exit_status": 1} if report["problems"] else {}
    if args.json:
        return Report(report, **status)
    remarks = [f"advice: {line}" for line in report.pop("advice")]
    remarks += [f"problem: {line}" for line in report.pop("problems")] or ["no problems found"]
    return Report(text="\n".join([str(report), *remarks]), **status)
