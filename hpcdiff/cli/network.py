import argparse

from hpcdiff.cli.data_options import add_data
from hpcdiff.cli.options import add_parameters, command, given, given_parameters
from hpcdiff.cli.outputs import add_figure, add_table
from hpcdiff.network.settings import NetworkSettings
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

EXAMPLE = """hpcdiff network data.h5 -o network.csv --figure sizes.png
hpcdiff network events.csv --graph follows.csv --directed --window 7d -o network.csv"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    add_table(parser, "source, target, probability, delay, evidence and responses, surest first")
    add_figure(parser, "draw the sizes of simulated and of held-out cascades")
    parser.add_argument("--graph", metavar="FILE", help="fit only these ties, and list them all")
    parser.add_argument(
        "--truth", metavar="FILE", help="score against this graph, or file from `generate sbm`"
    )
    add_parameters(parser, declared(NetworkSettings))
    add_data(parser)


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.network.inference import infer_network

    options = given(args, ("graph", "truth", "output", "figure")) | given_parameters(args)
    return infer_network(args.data, progress=True, comm=world, **options).report
