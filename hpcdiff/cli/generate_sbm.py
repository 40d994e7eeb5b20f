"""`hpcdiff generate sbm`."""

import argparse

from hpcdiff.cli.options import add_seed, command, flag, given
from hpcdiff.cli.outputs import add_output
from hpcdiff.parallel.world import World
from hpcdiff.report import Report

_OPTIONS = {
    "blocks": (int, "number of blocks (default: 100)"),
    "block_size": (int, "nodes in each block (default: 100)"),
    "p_in": (float, "chance of an edge within a block (default: keeps the case's mean degree)"),
    "p_out": (float, "chance of an edge between blocks (default: keeps the case's mean degree)"),
    "cascades": (int, "number of cascades (default: 5000 if easy, 2000 if hard)"),
    "cut": (float, "time at which a cascade stops; an edge takes 1 on average (default: 0.45)"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    command(
        parser,
        run,
        "hpcdiff generate sbm --case hard -o data.h5\n"
        "hpcdiff generate sbm --blocks 10000 --cascades 100000 -o large.h5",
    )
    parser.add_argument(
        "--case",
        choices=["easy", "hard"],
        default="easy",
        help="easy: p in 0.1, p out 0.0002; hard: 0.08 and 0.0005 (default: easy)",
    )
    for name, (kind, text) in _OPTIONS.items():
        parser.add_argument(flag(name), type=kind, help=text)
    add_seed(parser)
    add_output(parser, "the data file, which also holds the true network and blocks")


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.spread.sbm import generate_sbm

    data, truth = generate_sbm(
        args.case, seed=args.seed, output=args.output, **given(args, _OPTIONS)
    )
    return {
        "cascades": len(data.cascades),
        "nodes": len(data.nodes),
        "events": data.events,
        "unreached_nodes": len(truth.unreached_id),
        "true_edges": len(truth.edges),
        "output": args.output,
    }
