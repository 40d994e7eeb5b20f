import argparse

from hpcdiff.cli.options import command
from hpcdiff.cli.outputs import add_table, table_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, "hpcdiff influence model.h5 --by-topic --top 5 -o ranking.csv")
    parser.add_argument("model", metavar="MODEL", help="a model from train --model pairwise")
    parser.add_argument("--top", type=int, help="nodes per ranking (default: 20; all with -o)")
    parser.add_argument("--by-topic", action="store_true", help="one ranking for each topic")
    add_table(parser, "write rank, node and influence here instead of printing them")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.embedding.network import rank_influence

    top = 20 if args.top is None and args.output is None else args.top
    return table_report("nodes", rank_influence(args.model, top, args.by_topic), args.output)
