import argparse

from hpcdiff.cli.label_options import add_labels
from hpcdiff.cli.options import add_parameters, add_seed, command, given_parameters
from hpcdiff.cli.outputs import add_table
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.parallel.world import World
from hpcdiff.parameters import declared
from hpcdiff.report import Report

EXAMPLE = """hpcdiff communities model.h5 -o labels.csv
hpcdiff communities model.h5 -k 42 --truth departments.csv --network edges.csv"""


def configure(parser: argparse.ArgumentParser) -> None:
    command(parser, run, EXAMPLE)
    parser.add_argument("model", metavar="MODEL", help="a file from `hpcdiff train`")
    parser.add_argument("-k", type=int, help="the number of communities (default: chosen)")
    add_table(parser, "a table of node,community")
    add_labels(parser, "--truth", purpose="score against these labels")
    parser.add_argument(
        "--network",
        metavar="FILE",
        help="compare with four algorithms run on this edge list, or file from `generate sbm`",
    )
    correction = parser.add_mutually_exclusive_group()
    correction.add_argument(
        "--data",
        nargs="+",
        metavar="DATA",
        help="correct the labels by these cascades (default: the training data)",
    )
    correction.add_argument(
        "--vectors-only", action="store_true", help="do not correct the labels by any cascades"
    )
    parser.add_argument("--threads", type=int, help="default: all the cores given to the process")
    add_seed(parser)
    add_parameters(parser.add_argument_group("reading DATA"), declared(ReadOptions))


def run(args: argparse.Namespace, world: World) -> Report:
    from hpcdiff.community.communities import communities

    names = "data", "vectors_only", "truth", "label_column", "network", "output", "seed", "threads"
    options = {name: getattr(args, name) for name in names} | given_parameters(args)
    return communities(args.model, args.k, **options).report
