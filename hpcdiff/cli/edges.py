import argparse

from hpcdiff.cli.options import command
from hpcdiff.cli.outputs import add_table, table_report
from hpcdiff.parallel.world import World
from hpcdiff.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, "hpcdiff edges model.h5 --top 1000 -o edges.csv")
    parser.add_argument("model", metavar="MODEL", help="a model from train --model pairwise")
    parser.add_argument("--top", type=int, default=100, help="links to list (default: 100)")
    add_table(parser, "write source, target and rate here instead of printing them")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.embedding.network import strongest_edges

    return table_report("edges", strongest_edges(args.model, args.top), args.output)
