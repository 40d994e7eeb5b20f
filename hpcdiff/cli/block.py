import argparse

from hpcdiff.cli.options import add_parameters, command
from hpcdiff.cli.outputs import add_figure, add_table
from hpcdiff.cli.picks import picks_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report
from hpcdiff.targeting.settings import BLOCK

EXAMPLE = """hpcdiff block --graph edges.txt --p 0.05 --start 0,107 -k 10 -o blocked.csv
hpcdiff block --graph network.csv --directed --p edge --starters 5 -k 20 --figure blocked.png"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE, parallel=True)
    parser.add_argument("-k", type=int, required=True, help="how many nodes to remove")
    add_parameters(parser, BLOCK)
    add_table(parser, "a table of node,gain,saved, in the order of picking")
    add_figure(parser, "nodes saved against the number removed")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.targeting.blocking import choose_blockers

    return picks_report(choose_blockers, args, world)
