import argparse

from hpcdiff.cli.options import add_parameters, command
from hpcdiff.cli.outputs import add_figure, add_table
from hpcdiff.cli.picks import picks_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.targeting.settings import SEEDS

EXAMPLE = """hpcdiff seeds --graph edges.txt --p weighted-cascade -k 50 -o seeds.csv
hpcdiff seeds --graph network.csv --directed --p edge --model asic --delay edge --horizon 24 -k 20
hpcdiff seeds --graph edges.txt --model lt --costs fees.csv --budget 5000 --figure seeds.png"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    parser.add_argument("-k", type=int, help="how many nodes to pick")
    add_parameters(parser, SEEDS)
    add_table(parser, "a table of node,gain,spread, in the order of picking")
    add_figure(parser, "spread against the number of seeds")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.targeting.seeds import choose_seeds

    return picks_report(choose_seeds, args, world)
