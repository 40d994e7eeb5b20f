import argparse

from hpcdiff.cli.options import add_seed, command
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, "mpiexec -n 2 hpcdiff demo -o hpcdiff-demo", parallel=True)
    parser.add_argument(
        "-o",
        "--output",
        dest="folder",
        default="hpcdiff-demo",
        metavar="DIR",
        help="folder for the data, model, labels and figure (default: %(default)s)",
    )
    add_seed(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.demo.run import run_demo

    return run_demo(args.folder, args.seed, world)
