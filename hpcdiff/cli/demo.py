import argparse

from hpcdiff.cli.options import add_seed, command
from hpcdiff.cli.outputs import add_output
from hpcdiff.io.storage.outputs import as_folder
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, "mpiexec -n 2 hpcdiff demo -o hpcdiff-demo", parallel=True)
    what = "folder for the data, model, labels and figure (default: %(default)s)"
    add_output(parser, what, required=False, content=as_folder, default="hpcdiff-demo")
    add_seed(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.demo.run import run_demo

    return run_demo(args.output, args.seed, world)
